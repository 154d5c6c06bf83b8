"""`harness` as an agent of Harbor's, inside each task's container. docs/bench.md shows its use.

This file must work when it is copied alone. So it also holds the code that the adapter for Pier
shares, and that adapter imports it.
"""

import asyncio
import json
import shlex
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path, PurePath
from typing import Annotated, ClassVar, override

from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import (
    BaseInstalledAgent,
    ErrorPattern,
    UnknownApiError,
    with_prompt_template,
)
from harbor.agents.options import Cli, InstalledAgentOptions, compile_cli_from_options
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

PROGRAM = "/installed-agent/harness"
PRINT_VERSION = f"{PROGRAM} --version"
MAKE_EXECUTABLE = f"chmod 755 {PROGRAM} && {PRINT_VERSION}"
VARIABLES = {"HARNESS_HOME": "/tmp/harness-home"}
TRAJECTORY = "trajectory.json"
NO_TRAJECTORY = "harness left no trajectory. See events.jsonl for how far it got."
# The exit status of the command in `run_task` when the set-up or the provider failed.
SETUP_FAILED = 1

_TASK = "/installed-agent/task.md"
_PID_FILE = "/tmp/harness.pid"
_STOPPED_AT_A_LIMIT = 3
_NOT_GRADABLE = "harness could not finish"
# SIGTERM makes harness end its processes and log the turn. It gets ten seconds for that.
_STOP = (
    # A run that is only just starting has not written the file yet.
    f"[ -s {_PID_FILE} ] || sleep 2;"
    f" pid=$(cat {_PID_FILE}) && kill $pid || exit 0;"
    " for _ in 1 2 3 4 5 6 7 8 9 10; do sleep 1; kill -0 $pid || exit 0; done; kill -9 $pid || true"
)


class Options(InstalledAgentOptions):
    """Each is set with `--agent-kwarg NAME=VALUE`."""

    binary: str | None = None
    """A build for the task's system. By default the `harness` on PATH."""
    packages: str = ""
    """First-party packages to install besides the defaults, parted by commas."""
    reasoning_effort: Annotated[str | None, Cli("--reasoning")] = None
    max_steps: Annotated[int | None, Cli("--max-steps")] = None
    max_seconds: Annotated[int | None, Cli("--max-seconds")] = None
    max_cost: Annotated[float | None, Cli("--max-cost")] = None
    tools: Annotated[str | None, Cli("--tools")] = None


def find_binary(options: Options) -> Path:
    """Returns the program to upload. Fails if there is no such file."""
    binary = options.binary or shutil.which("harness")
    if not binary:
        raise RuntimeError("No harness is on PATH. Name one with --agent-kwarg binary=PATH.")
    if not Path(binary).is_file():
        raise RuntimeError(f"{binary} is not a file. Correct --agent-kwarg binary=PATH.")
    return Path(binary).resolve()


async def install_packages(options: Options, execute: Callable[[str], Awaitable[object]]) -> None:
    """Installs the packages that the options name. `execute` runs a command in the container."""
    if packages := options.packages.replace(",", " ").split():
        await execute(f"{PROGRAM} install --yes -- {shlex.join(packages)}")


async def run_task(
    instruction: str,
    options: Options,
    *,
    model: str | None,
    logs: PurePath,
    upload: Callable[[Path, str], Awaitable[object]],
    execute: Callable[[str], Awaitable[object]],
    resume: bool = False,
) -> None:
    """Runs the agent in the container, and leaves its events and trajectory in `logs` there."""
    # By a file, since an argument has a limit on its length, and `pkill -f` would match it.
    with tempfile.TemporaryDirectory() as folder:
        task = Path(folder, "task.md")
        task.write_text(instruction, encoding="utf-8")
        task.chmod(0o644)
        await upload(task, _TASK)
    words = ["sh", "-c", f'echo $$ >{_PID_FILE}; exec "$@"', "sh"]
    # The container is the jail.
    words += [PROGRAM, "run", "--json", "--literal", "--sandbox=off"]
    words += [f"--model={model}"] if model else []
    words += ["--continue"] if resume else []
    flags = " ".join(compile_cli_from_options(options))
    events = shlex.quote(str(logs / "events.jsonl"))
    try:
        await execute(
            f"{shlex.join(words)} {flags} - <{_TASK} >{events}; status=$?; rm -f {_PID_FILE};"
            # Work that a limit ended is graded as it stands.
            f" case $status in 0 | {_STOPPED_AT_A_LIMIT}) ;;"
            f" 1 | 2) tail -n 1 {events}; echo {_NOT_GRADABLE}; exit {SETUP_FAILED} ;;"
            " *) exit $status ;; esac"
        )
    except asyncio.CancelledError:
        # The runner's time limit ends only its own wait. The agent would work on during the tests.
        await execute(_STOP)
        raise
    finally:
        trajectory = shlex.quote(str(logs / TRAJECTORY))
        await execute(f"{PROGRAM} sessions export --format atif --output {trajectory} || true")


class Harness(BaseInstalledAgent):
    """Keys, and `HARNESS_BASE_URL`, come from `--agent-env`."""

    capabilities = AgentCapabilities(atif=True, resume=True, reasoning_effort=True)
    options_model = Options
    options: Options
    # By default Harbor would count a failure of the set-up as the model's.
    ERROR_PATTERNS: ClassVar[list[ErrorPattern]] = [ErrorPattern(_NOT_GRADABLE, UnknownApiError)]

    @staticmethod
    @override
    def name() -> str:
        return "harness"

    @override
    def get_version_command(self) -> str:
        return PRINT_VERSION

    @override
    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    @override
    async def install(self, environment: BaseEnvironment) -> None:
        await environment.upload_file(find_binary(self.options), PROGRAM)
        await self.exec_as_root(environment, MAKE_EXECUTABLE)

    @override
    async def configure(self, environment: BaseEnvironment) -> None:
        await install_packages(self.options, partial(self._execute, environment))

    @override
    @with_prompt_template
    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        await run_task(
            instruction,
            self.options,
            model=self.model_name,
            logs=self.environment_logs_dir,
            upload=environment.upload_file,
            execute=partial(self._execute, environment),
            resume=self._resume,
        )

    @override
    def populate_context_post_run(self, context: AgentContext) -> None:
        try:
            totals = json.loads((self.logs_dir / TRAJECTORY).read_bytes())["final_metrics"]
        except (OSError, ValueError, KeyError):
            self.logger.warning(NO_TRAJECTORY)
            return
        context.n_input_tokens = totals.get("total_prompt_tokens")
        context.n_cache_tokens = totals.get("total_cached_tokens")
        context.n_output_tokens = totals.get("total_completion_tokens")
        context.cost_usd = totals.get("total_cost_usd")

    async def _execute(self, environment: BaseEnvironment, command: str) -> None:
        await self.exec_as_agent(environment, command, env=dict(VARIABLES))
