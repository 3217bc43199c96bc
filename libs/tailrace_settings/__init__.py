"""Every setting of every service, from `tailrace.toml` and `TAILRACE_*` variables."""

from tailrace_settings.loading import SettingsError, load_settings
from tailrace_settings.schema import Settings

__all__ = ["Settings", "SettingsError", "load_settings"]
