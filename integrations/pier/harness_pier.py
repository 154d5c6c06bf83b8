"""`harness` as an agent of Pier's, inside each task's container. docs/bench.md shows its use.

The options and the commands are those of the adapter for Harbor, which Pier itself depends on.
"""

import inspect
import json
import logging
import re
import shlex
import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, override
from urllib.parse import urlsplit

from pier.agents.installed.base import BaseInstalledAgent, NonZeroAgentExitCodeError
from pier.environments.base import BaseEnvironment
from pier.models.agent.context import AgentContext
from pier.models.agent.network import NetworkAllowlist
from pier.models.task.config import MCPServerConfig
from pier.models.trajectories.final_metrics import FinalMetrics
from pier.utils.trajectory_metrics import populate_context_from_final_metrics

# In a checkout, the other adapter is in the next folder. A copy beside this file works too.
sys.path.append(str(Path(__file__).resolve().parent.parent / "harbor"))

import harness_agent as shared

# The newest version that Pier reads. harness writes v1.8, but uses nothing that v1.7 lacks.
_ATIF_VERSION = "ATIF-v1.7"

# Each hosted provider's domain, the variable that replaces it, and the variables with its key.
# Pier asks for these before the program can run. A test compares them with defaults.toml.
_PROVIDERS: list[tuple[str, str | None, list[str]]] = [
    ("api.anthropic.com", "ANTHROPIC_BASE_URL", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]),
    ("api.openai.com", "OPENAI_BASE_URL", ["OPENAI_API_KEY"]),
    ("generativelanguage.googleapis.com", None, ["GEMINI_API_KEY", "GOOGLE_API_KEY"]),
    ("openrouter.ai", None, ["OPENROUTER_API_KEY"]),
    ("api.groq.com", None, ["GROQ_API_KEY"]),
    ("api.deepseek.com", None, ["DEEPSEEK_API_KEY"]),
    (
        "bedrock-runtime.{region}.amazonaws.com",
        None,
        ["BEDROCK_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID"],
    ),
]
_ENDPOINT_VARIABLES = [
    "HARNESS_BASE_URL",
    "API_BASE",
    "MODEL_ENDPOINT",
    "OLLAMA_BASE_URL",
    *(variable for _, variable, _ in _PROVIDERS if variable),
]
# Pier's proxy never sees requests for these, since they name the container itself.
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


class HarnessSetupError(RuntimeError):
    """The set-up or the provider failed. Pier runs no tests after an error of this type."""


class Options(shared.Options):
    """Each is set with `--agent-kwarg NAME=VALUE`."""

    allow_domains: str = ""
    """More domains that a task without internet may reach, parted by commas."""


class Harness(BaseInstalledAgent):
    """Keys, and `HARNESS_BASE_URL`, come from `--agent-env`."""

    SUPPORTS_ATIF = True

    def __init__(
        self,
        logs_dir: Path,
        *,
        model_name: str | None = None,
        logger: logging.Logger | None = None,
        extra_env: dict[str, str] | None = None,
        mcp_servers: list[MCPServerConfig] | None = None,
        skills_dir: str | None = None,
        prompt_template_path: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            logs_dir,
            model_name=model_name,
            logger=logger,
            extra_env=extra_env,
            mcp_servers=mcp_servers,
            skills_dir=skills_dir,
            prompt_template_path=prompt_template_path,
        )
        # Pier would ignore a misspelled limit, and the options that only Harbor implements.
        known = [*inspect.get_annotations(shared.Options), *inspect.get_annotations(Options)]
        if unknown := sorted(kwargs.keys() - known):
            raise ValueError(
                f"harness has no --agent-kwarg {', '.join(unknown)}."
                f" It has {', '.join(known)} and prompt_template_path."
            )
        self._options = Options(**kwargs)
        self._binary = shared.find_binary(self._options)
        self._domains = _model_domains(extra_env or {}) + _extra_domains(self._options)

    @staticmethod
    @override
    def name() -> str:
        return "harness"

    @override
    def get_version_command(self) -> str:
        return shared.PRINT_VERSION

    @override
    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    @override
    def network_allowlist(self) -> NetworkAllowlist:
        return NetworkAllowlist(domains=self._domains)

    @override
    def install_spec(self) -> None:  # type: ignore[override]
        """With a spec, Pier would rebuild the task's image and skip `install`, which uploads."""

    @override
    async def install(self, environment: BaseEnvironment) -> None:
        if self.mcp_servers or self.skills_dir:
            raise HarnessSetupError(
                "The task has mcp_servers or a skills_dir, which this adapter does not support."
                " Leave it out with --exclude-task-name."
            )
        if not environment.task_env_config.allow_internet and not self._domains:
            raise HarnessSetupError(
                "The task has no internet, and no model's domain is known to allow. Pass the"
                " provider's key or HARNESS_BASE_URL with --agent-env, and for Bedrock AWS_REGION."
                " Or name the domain with --agent-kwarg allow_domains=DOMAIN."
                " An endpoint on localhost does not count, since that is the container itself."
            )
        await environment.upload_file(self._binary, shared.PROGRAM)
        # Pier runs this `chmod` as the task's user, so it fails for any but root.
        logs = shlex.quote(str(environment.env_paths.agent_dir))
        await self.exec_as_root(environment, f"chmod 777 {logs} && {shared.MAKE_EXECUTABLE}")
        await shared.install_packages(self._options, partial(self._execute, environment))

    @override
    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        await shared.run_task(
            self.render_instruction(instruction),
            self._options,
            model=self.model_name,
            logs=environment.env_paths.agent_dir,
            upload=environment.upload_file,
            execute=partial(self._execute, environment),
        )

    @override
    def populate_context_post_run(self, context: AgentContext) -> None:
        try:
            totals = convert_trajectory(self.logs_dir / shared.TRAJECTORY)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            self.logger.warning("%s (%r)", shared.NO_TRAJECTORY, error)
            return
        populate_context_from_final_metrics(context, totals)

    async def _execute(self, environment: BaseEnvironment, command: str) -> None:
        # `exec_as_agent` hides the exit status, and raises an error after which Pier still grades.
        variables = self.build_process_env(dict(shared.VARIABLES))
        result = await environment.exec(command, env=environment.agent_process_env(variables))
        if result.return_code == 0:
            return
        output = f"{result.stdout or ''}{result.stderr or ''}".strip()[-4000:]
        if result.return_code == shared.SETUP_FAILED:
            raise HarnessSetupError(output)
        raise NonZeroAgentExitCodeError(f"harness exited with {result.return_code}: {output}")


def convert_trajectory(file: Path) -> FinalMetrics:
    """Rewrites an exported trajectory for Pier, and returns its totals."""
    trajectory = json.loads(file.read_bytes())
    for each in [trajectory, *trajectory.get("subagent_trajectories", [])]:
        each["schema_version"] = _ATIF_VERSION
    steps = trajectory["steps"]
    prompt_sizes = [step["metrics"]["prompt_tokens"] for step in steps if "metrics" in step]
    trajectory["final_metrics"]["extra"] = {
        "peak_context_tokens": max(prompt_sizes, default=None),
        "summarization_count": sum("compaction" in step.get("extra", {}) for step in steps),
    }
    # The container can write to this folder. A rename does not follow a symlink that it left.
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        converted = Path(folder, file.name)
        converted.write_text(json.dumps(trajectory), encoding="utf-8")
        converted.replace(file)
    return FinalMetrics.model_validate(trajectory["final_metrics"])


def _model_domains(variables: Mapping[str, str]) -> list[str]:
    """Returns the domain of each endpoint in `variables`, and of each provider with a key there."""
    domains = [
        _domain_of(name, variables[name]) for name in _ENDPOINT_VARIABLES if variables.get(name)
    ]
    region = variables.get("AWS_REGION") or variables.get("AWS_DEFAULT_REGION")
    for domain, endpoint_variable, keys in _PROVIDERS:
        is_replaced = endpoint_variable and variables.get(endpoint_variable)
        lacks_region = "{region}" in domain and not region
        if any(variables.get(key) for key in keys) and not is_replaced and not lacks_region:
            domains.append(domain.format(region=region))
    return [domain for domain in domains if domain not in _LOOPBACK]


def _domain_of(variable: str, url: str) -> str:
    if domain := urlsplit(url).hostname:
        return domain
    raise ValueError(f"--agent-env {variable} must be a URL such as https://llm.example.com/v1.")


def _extra_domains(options: Options) -> list[str]:
    domains = options.allow_domains.replace(",", " ").split()
    for domain in domains:
        if not re.fullmatch(r"\.?[\w-]+(\.[\w-]+)*", domain):
            raise ValueError(
                f"{domain} in --agent-kwarg allow_domains is not a domain."
                " Write llm.example.com, or .example.com to include subdomains."
            )
    return domains
