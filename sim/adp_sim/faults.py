"""The ways in which the bridge's robot can misbehave."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from adp_core.errors import AdpError
from adp_core.settings import CONFIG_DIR, JointName, Settings, load_settings
from adp_core.state import TICK_WRAP

_Share = Annotated[float, Field(ge=0, le=1)]
_Celsius = Annotated[float, Field(ge=-40, le=300)]
_Error = Annotated[float, Field(ge=-1000, le=1000)]


class Faults(Settings):
    """The defaults are a healthy robot whose built-in controller is off."""

    version: Literal[1] = 1
    start: float = Field(default=0.0, ge=0)
    """Seconds for which the robot is healthy first."""

    state_rate: int = Field(default=1040, ge=1, le=2000)
    """States a second. At a real G1's 1,040, one in 26 repeats the tick before it."""
    delay: float = Field(default=0.0, ge=0, le=5)
    """Seconds that a packet takes, each way."""
    delay_growth: float = Field(default=0.0, ge=0, le=1)
    """Seconds a second by which the states come later and later."""
    jitter: float = Field(default=0.0, ge=0, le=5)
    """Up to this many seconds more, at random. Packets stay in order."""
    loss: _Share = 0.0
    """Share of the packets that are lost, each way."""
    corrupt_states: _Share = 0.0
    """Share of them that get a wrong bit."""
    corrupt_commands: _Share = 0.0
    states_cut: bool = False
    commands_cut: bool = False
    without_commands: Literal["hold", "limp"] = "hold"
    """What the motors do when commands stop. Which a real G1 does is not known."""

    frozen_tick: bool = False
    tick_offset: int = Field(default=0, ge=0, lt=TICK_WRAP)
    """Added to the tick, to bring its wrap near."""
    imu: Literal["healthy", "nan", "zeros", "frozen", "jump", "tilted", "accelerometer_nan"] = (
        "healthy"
    )

    casing_temperature: dict[JointName, _Celsius] = Field(default={})
    winding_temperature: dict[JointName, _Celsius] = Field(default={})
    dead_motors: tuple[JointName, ...] = ()
    """They give no torque, and report no fault unless `fault_bits` says so."""
    fault_bits: dict[JointName, Annotated[int, Field(ge=0, lt=2**32)]] = Field(default={})
    motors_off: tuple[JointName, ...] = ()
    """They report `mode` 0."""
    host_timeout: bool = False
    """While no commands come, all motors report that as a fault."""
    mode_pr: int = Field(default=0, ge=0, le=1)
    position_error: dict[JointName, _Error] = Field(default={})
    """rad added to what a joint reports."""
    speed_error: dict[JointName, _Error] = Field(default={})
    """rad/s added to what a joint reports."""

    battery: Annotated[float, Field(ge=0, le=100)] | None = 90.0
    """Charge in percent. Null for a battery that does not report."""
    battery_sag: float = Field(default=0.0, ge=0, le=100)
    """Percent lost in a second."""
    battery_garbled: bool = False
    """Its reports are cut short."""
    remote_lost: bool = False
    variant: Annotated[int, Field(ge=0, le=255)] | None = None
    """The `mode_machine` to report, if not that of the simulated body."""

    builtin_controller: bool = False
    """It obeys the remote and writes `rt/lowcmd`, until the motion switcher releases it."""
    switcher_silent: bool = False
    foreign_writer: bool = False
    """Another program writes `rt/lowcmd`. The motors ignore it, to show what the node does."""

    def but(self, **changes: Any) -> "Faults":
        return Faults(**self.model_dump() | changes)


HEALTHY = Faults()


def load_faults(source: str) -> Faults:
    """A shipped file by name, or a YAML file."""
    shipped = {path.stem: path for path in sorted((CONFIG_DIR / "faults").glob("*.yaml"))}
    path = shipped.get(source, Path(source).expanduser())
    if not path.exists():
        raise AdpError(f"faults '{source}' are neither a file nor one of {', '.join(shipped)}")
    return load_settings(Faults, path)
