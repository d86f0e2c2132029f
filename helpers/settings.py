"""Settings, read from environment variables and then from `.env`. `.env.example` explains each one."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from .errors import InvalidInputError
from .paths import ROOT

# The file beside the package, which notebooks in lessons/ need, and then the working folder's, which overrides it.
ENV_FILES = (ROOT / ".env", Path(".env"))
CACHE = Path.home() / ".cache" / "memory-aware-agents"

ToolMode = Literal["native", "constrained"]
Api = Literal["responses", "chat"]
RecordingMode = Literal["replay", "replay-only", "record", "off"]


class Settings(BaseSettings):
    """The package's settings. Each is set by `MEMORY_<FIELD>`, except the three that keep their vendors' names."""

    model_config = SettingsConfigDict(
        env_prefix="MEMORY_",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        hide_input_in_errors=True,
    )

    database: SecretStr = SecretStr("memory.db")  # an Oracle URL holds a password
    oracle_wallet: Path | None = None  # the folder that holds ewallet.pem and tnsnames.ora
    oracle_wallet_password: SecretStr | None = None
    namespace: str = ""
    user: str = "default"
    timezone: str = "UTC"
    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    embedding_base_url: str | None = None
    embedding_api_key: SecretStr | None = None

    api_key: SecretStr | None = Field(None, validation_alias="OPENAI_API_KEY")
    base_url: str | None = Field(None, validation_alias="OPENAI_BASE_URL")
    model: str | None = None
    context_window: int | None = None
    tool_mode: ToolMode | None = None
    api: Api | None = None
    recordings: RecordingMode = "replay"
    rehearsal: Path | None = None
    token_cap: int | None = Field(None, ge=0)
    token_ledger: Path = CACHE / "tokens.sqlite"
    local_home: Path = CACHE / "models"
    local_port: int = Field(11536, ge=1, le=65535)

    offline: bool = False
    arxiv_api_url: str = "https://export.arxiv.org/api/query"
    arxiv_pdf_url: str = "https://arxiv.org/pdf"
    tavily_url: str = "https://api.tavily.com/search"
    tavily_api_key: SecretStr | None = Field(None, validation_alias="TAVILY_API_KEY")


def load_settings() -> Settings:
    """Read the settings afresh, so that an edit to `.env` needs no kernel restart."""
    env_files = os.environ.get("MEMORY_ENV_FILE") or ENV_FILES
    try:
        return Settings(_env_file=env_files)  # type: ignore[call-arg]
    except ValidationError as error:
        problems = "; ".join(f"MEMORY_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise InvalidInputError(f"Bad setting. {problems}. Correct it in .env or in the environment.") from None
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not in UTF-8"
        raise InvalidInputError(f"Cannot read .env: {reason}. Save it as a readable UTF-8 file.") from None
