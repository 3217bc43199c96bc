"""time: the clock, time zones and the calendar."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from tailrace_tools.catalog.arguments import invalid
from tailrace_tools.catalog.tool import Call, Parameter, Result, Tool

_FORMAT = "%Y-%m-%d %H:%M:%S"
_LONGEST_FORMAT = 1000
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])([01]?\d)(?::?([0-5]\d))?")


async def _current_time(call: Call) -> Result:
    return Result(datetime.now(_zone(call, "timezone")).strftime(call.arguments["format"]))


async def _localtime_to_timestamp(call: Call) -> Result:
    return Result(str(int(_moment(call, "localtime", _zone(call, "timezone")).timestamp())))


async def _timestamp_to_localtime(call: Call) -> Result:
    with _in_range("timestamp", "must be in seconds, and fall in the years 1 to 9999"):
        return _written(datetime.fromtimestamp(call.arguments["timestamp"], _zone(call, "timezone")))


async def _timezone_conversion(call: Call) -> Result:
    moment = _moment(call, "current_time", _zone(call, "current_timezone"))
    with _in_range("current_time", "must fall in the years 1 to 9999"):
        return _written(moment.astimezone(_zone(call, "target_timezone")))


async def _weekday(call: Call) -> Result:
    year, month, day = (call.arguments[name] for name in ("year", "month", "day"))
    try:
        asked = date(year, month, day)
    except (ValueError, OverflowError):  # That there is no such day is an answer, as in Dify.
        return Result(f"Invalid date: Year {year}, Month {month}, Day {day}.")
    return Result(f"{asked:%B} {day}, {year} is {asked:%A}.")


def _zone(call: Call, parameter: str) -> tzinfo:
    name = call.arguments[parameter].strip()
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    if offset := _OFFSET.fullmatch(name.lower()):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    if known := _zone_names().get(name.lower().replace(" ", "_")):
        return ZoneInfo(known)
    raise invalid(parameter, "must be a time zone, such as Europe/Paris or UTC+8")


@functools.cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _moment(call: Call, parameter: str, zone: tzinfo) -> datetime:
    # Dify takes 2024-1-1 0:0:0, which is ISO 8601 but for its zeros.
    text = re.sub(r"(?<![\d.])\d(?!\d)", r"0\g<0>", call.arguments[parameter].strip().replace("/", "-"))
    with _in_range(parameter, "must be a date and time, such as 2024-01-31 18:30:00"):
        moment = datetime.fromisoformat(text)
    if moment.tzinfo:
        return moment
    # A time that the clocks pass twice, or skip, is standard time.
    return min((moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1)), key=lambda moment: bool(moment.dst()))


def _written(moment: datetime) -> Result:
    return Result(moment.strftime(_FORMAT))


@contextmanager
def _in_range(parameter: str, problem: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError, OSError):
        raise invalid(parameter, problem) from None


def _zone_parameter(name: str, purpose: str, default: str, for_model: bool = True) -> Parameter:
    schema = {"type": "string", "description": f"{purpose}, by its IANA name.", "default": default}
    return Parameter(name, schema, for_model=for_model)


def _time_parameter(name: str) -> Parameter:
    return Parameter(name, {"type": "string", "description": "Written as 2024-01-31 18:30:00."}, required=True)


TOOLS = [
    Tool(
        "current_time",
        "Tells the date and time now.",
        [
            Parameter(
                "format",
                {"type": "string", "description": "As for strftime.", "default": _FORMAT, "maxLength": _LONGEST_FORMAT},
                for_model=False,
            ),
            _zone_parameter("timezone", "The zone to tell the time in", "UTC", for_model=False),
        ],
        _current_time,
    ),
    Tool(
        "localtime_to_timestamp",
        "Turns a date and time into a Unix timestamp, in seconds.",
        [_time_parameter("localtime"), _zone_parameter("timezone", "The zone that the time is in", "Asia/Shanghai")],
        _localtime_to_timestamp,
    ),
    Tool(
        "timestamp_to_localtime",
        "Turns a Unix timestamp into a date and time.",
        [
            Parameter("timestamp", {"type": "number", "description": "Seconds since 1970."}, required=True),
            _zone_parameter("timezone", "The zone to tell the time in", "Asia/Shanghai"),
        ],
        _timestamp_to_localtime,
    ),
    Tool(
        "timezone_conversion",
        "Tells what a date and time in one time zone is in another.",
        [
            _time_parameter("current_time"),
            _zone_parameter("current_timezone", "The zone that the time is in", "Asia/Shanghai")._replace(
                required=True
            ),
            _zone_parameter("target_timezone", "The zone to tell the time in", "Asia/Tokyo")._replace(required=True),
        ],
        _timezone_conversion,
    ),
    Tool(
        "weekday",
        "Tells on which day of the week a date falls.",
        [
            Parameter("year", {"type": "integer", "description": "In full, such as 2024."}, required=True),
            Parameter("month", {"type": "integer", "description": "From 1 to 12."}, required=True),
            Parameter("day", {"type": "integer", "description": "The day of the month."}, required=True),
        ],
        _weekday,
    ),
]
