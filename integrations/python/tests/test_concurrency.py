"""Threads, asyncio and Jupyter."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import harness
import pytest
from jupyter_client import KernelManager
from processes import PATIENCE_SECONDS, processes_in, wait_until
from scripted import STALL, call, text_of


@harness.tool
def echo(text: str) -> str:
    """Return the text."""
    return text


def echoing(request):
    last = request["messages"][-1]
    return text_of(last) if last["role"] == "tool" else call("echo", text=text_of(last))


@pytest.mark.parametrize("create", [harness.Agent, harness.create_agent])
def test_threads_that_share_an_agent_each_get_their_own_answer(model, create):
    model.always(echoing)
    agent = create(tools=[echo])
    tasks = [f"task {number}" for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert [str(result) for result in pool.map(agent.run, tasks)] == tasks


def test_an_agent_outlives_the_thread_that_made_it(model):
    with ThreadPoolExecutor(1) as pool:
        agent = pool.submit(harness.Agent).result()
    model.says("Here.")
    assert agent.run("Hello").answer == "Here."


def test_coroutines_run_on_the_callers_loop_and_turns_do_not_block_it(model):
    async def main():
        both = asyncio.Semaphore(0), asyncio.Semaphore(0)

        @harness.tool(name="echo")
        async def meet(text: str) -> str:
            """Wait for the other agent."""
            both[int(text)].release()
            await both[1 - int(text)].acquire()
            return text

        async with harness.Agent(tools=[meet]) as first, harness.Agent(tools=[meet]) as second:

            async def streamed():
                return [event async for event in second.astream("1")][-1]

            return await asyncio.gather(first.arun("0"), streamed())

    model.always(echoing)
    result, last_event = asyncio.run(main())
    assert (result.answer, last_event.answer) == ("0", "1")


def test_a_blocking_turn_awaits_coroutines_even_within_a_loop():
    async def generate(messages, tools):
        await asyncio.sleep(0)
        return "Awaited."

    async def main():
        return harness.Agent(model=generate).run("Hello").answer

    assert asyncio.run(main()) == "Awaited."


def test_cancelling_a_task_cancels_its_turn_and_the_running_coroutine(model):
    async def main():
        started, cancelled = asyncio.Event(), asyncio.Event()

        @harness.tool
        async def hang() -> None:
            """Never return."""
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        agent = harness.Agent(tools=[hang])
        turn = asyncio.create_task(agent.arun("Hang"))
        await started.wait()
        turn.cancel()
        await cancelled.wait()
        return (await agent.arun("Again")).answer

    model.says(call("hang"), "Back.")
    assert asyncio.run(main()) == "Back."


def test_a_failed_turn_raises_from_an_async_stream(agent):
    async def main():
        return [event async for event in agent.astream("Hello")]

    with pytest.raises(harness.TurnError, match="the script has ended"):
        asyncio.run(main())


def test_a_jupyter_kernel_runs_interrupts_and_awaits_an_agent(model, project):
    manager = KernelManager(ip=str(project.parent / "kernel"), transport="ipc")
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel()
    kernel = manager.blocking_client()
    kernel.start_channels()

    def execute(source):
        reply = kernel.execute_interactive(source, timeout=PATIENCE_SECONDS, stop_on_error=False)
        return reply["content"].get("ename", "ok")

    try:
        kernel.wait_for_ready(PATIENCE_SECONDS)
        model.says("One.", STALL, "Two.")
        assert execute("import harness; agent = harness.Agent()") == "ok"
        assert execute("assert agent.run('First').answer == 'One.'") == "ok"
        interrupt = lambda: (model.is_stalling.wait(), manager.interrupt_kernel())  # noqa: E731
        threading.Thread(target=interrupt).start()
        assert execute("agent.run('Wait')") == "KeyboardInterrupt"
        assert execute("assert (await agent.arun('Last')).answer == 'Two.'") == "ok"
        assert "First" in model.texts("user")
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    wait_until(lambda: not processes_in(project))


def test_a_turn_that_is_cancelled_while_it_waits_never_reaches_the_model(agent, model):
    async def main():
        first = asyncio.create_task(agent.arun("First"))
        await asyncio.to_thread(model.is_stalling.wait)
        second = asyncio.create_task(agent.arun("Second"))
        await asyncio.to_thread(wait_until, lambda: len(agent._connection._inboxes) == 2)
        with pytest.raises(harness.UsageError, match="would wait"):
            agent.messages()
        second.cancel()
        await asyncio.wait([second])
        agent.cancel()
        return (await first).status

    model.says(STALL, "Third.")
    assert asyncio.run(main()) == "cancelled"
    agent.run("Third")
    assert "Second" not in model.texts("user")


def test_a_coroutine_may_run_another_agent_but_not_its_own(model):
    async def generate(messages, tools):
        return "Inner."

    @harness.tool
    async def delegate() -> str:
        """Ask another agent."""
        return harness.Agent(model=generate).run("Hello").answer

    async def meddle(number, step):
        await agent.arun("Again")

    agent = harness.Agent(tools=[delegate])
    model.says(call("delegate"), "Done.", call("delegate"), STALL)
    agent.run("Delegate")
    assert model.texts("tool") == ["Inner."]
    with pytest.raises(harness.UsageError, match="would wait"):
        agent.run("Meddle", step_callback=meddle)
    assert agent.last_result.status == "cancelled"


def test_an_exit_or_a_cancel_reaches_through_coroutines(model):
    @harness.tool
    async def leave() -> None:
        """Leave."""
        sys.exit(4)

    async def hang(*_):
        agent.cancel()
        await asyncio.Event().wait()

    agent = harness.Agent(tools=[leave, echo], evaluator=hang)
    model.says(call("leave"), "Done.", call("echo", text="hi"), STALL)
    with pytest.raises(SystemExit):
        agent.run("Leave")
    assert agent.run("Be graded").evaluation is None
    assert agent.run("Hang", step_callback=hang).status == "cancelled"


def test_a_background_process_gets_an_answer_that_comes_after_its_turn(model, project):
    has_asked, may_answer = threading.Event(), threading.Event()

    async def on_permission(request):
        has_asked.set()
        await asyncio.to_thread(may_answer.wait)
        return True

    connect = f"exec 3<>/dev/tcp/127.0.0.1/{model.server_port} && touch connected"
    model.says(call("start_process", command=connect), lambda _: has_asked.wait() and "Started.")
    with harness.Agent(on_permission=on_permission) as agent:
        agent.run("Start")
        may_answer.set()
        wait_until((project / "connected").exists)
