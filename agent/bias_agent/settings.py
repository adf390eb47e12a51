"""The agent's settings, from the environment. Nothing here reads a `.env` file."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from bias_engine.host import InputError

ProviderName = Literal["anthropic", "openai", "gemini", "local", "openrouter", "litellm", "offline"]


def _variable(name: str, default: object, **limits: Any) -> Any:
    names = AliasChoices(f"BIAS_AGENT_{name}", f"BIASSCOPE_AGENT_{name}")
    return Field(default, validation_alias=names, **limits)


def _folded(name: str | None) -> str | None:
    return name and name.strip().lower()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(frozen=True, env_ignore_empty=True)

    provider: Annotated[ProviderName | None, BeforeValidator(_folded)] = _variable("PROVIDER", None)
    model: str | None = _variable("MODEL", None)
    # Reasoning counts against the cap, so a small one can end a turn with no text.
    max_tokens: int = _variable("MAX_TOKENS", 8192, gt=0)
    # Seconds of silence. A local model on a CPU can take minutes over its first token.
    timeout: float = _variable("TIMEOUT", 300.0, gt=0, le=86_400)
    inspect_live: bool = _variable("INSPECT_LIVE", True)
    # The server of the model under test, and not of the agent's LLM.
    target_base_url: str | None = _variable("TARGET_BASE_URL", None)
    local_base_url: str = _variable("LOCAL_BASE_URL", "http://localhost:11434/v1", pattern=r"^https?://\S+$")
    local_api_key: SecretStr = _variable("LOCAL_API_KEY", SecretStr("local"))


def load_settings() -> Settings:
    """The settings, or an error that names each bad variable. Values are left out: one may be a key."""
    try:
        return Settings()
    except ValidationError as error:
        faults = [f"{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors()]
        raise InputError(" ".join(faults)) from None
