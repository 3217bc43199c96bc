"""Every setting of every service, from `tailrace.toml` and `TAILRACE_*` variables."""

from tailrace_settings.loading import load_settings
from tailrace_settings.schema import Settings, SettingsError

__all__ = ["Settings", "SettingsError", "load_settings"]
