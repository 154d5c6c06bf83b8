"""The base of agents that add a role by subclassing."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

AgentClass = TypeVar("AgentClass", bound="type[BaseAgent]")


class BaseAgent(ABC):
    """An agent with a role: a prompt, perhaps a set of tools, and its own idea of being done."""

    role_name: str = "agent"
    default_role_prompt: str = ""
    default_function_list: list[str] | None = None

    @abstractmethod
    def run(self, prompt: str, workspace_root: str | None = None) -> Any:
        """Does one task."""

    @classmethod
    def resolve_function_list(cls, function_list: Iterable[str] | None) -> list[str] | None:
        """Returns the names that were given, or else those of the role."""
        names = cls.default_function_list if function_list is None else function_list
        return None if names is None else [name.strip() for name in names if name.strip()]

    @classmethod
    def resolve_role_prompt(cls, role_prompt: str | None) -> str:
        """Returns the prompt that was given, or else that of the role."""
        return str(cls.default_role_prompt if role_prompt is None else role_prompt).strip()

    def should_accept_plaintext_result(
        self, *, result_text: str, workspace_root: Any, messages: Sequence[dict[str, Any]]
    ) -> bool:
        """Whether this answer ends the run."""
        return True

    def rejected_plaintext_result_message(
        self, *, result_text: str, workspace_root: Any, messages: Sequence[dict[str, Any]]
    ) -> str:
        """What to tell the model of an answer that does not. If empty, it gets a general text."""
        return ""

    def should_accept_terminal_error(
        self, *, error_text: str, workspace_root: Any, messages: Sequence[dict[str, Any]]
    ) -> bool:
        """Whether a run that failed counts as done all the same."""
        return False

    def accepted_terminal_error_result_text(
        self, *, error_text: str, workspace_root: Any, messages: Sequence[dict[str, Any]]
    ) -> str:
        """What such a run returns. If empty, it returns a general text."""
        return ""


def agent_role(
    *, name: str, role_prompt: str = "", function_list: Iterable[str] | None = None
) -> Callable[[AgentClass], AgentClass]:
    """Gives a class of agents its role."""

    def decorate(cls: AgentClass) -> AgentClass:
        cls.role_name = name.strip() or cls.__name__
        cls.default_role_prompt = role_prompt.strip()
        cls.default_function_list = BaseAgent.resolve_function_list(function_list)
        return cls

    return decorate
