"""The vendor's DDS topics, with packets left as bytes for `wire` to read."""

from importlib import metadata
from typing import Any

from cyclonedds.core import InstanceState, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import DomainParticipant
from cyclonedds.internal import InvalidSample
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from unitree_sdk2py.core import channel
from unitree_sdk2py.idl.std_msgs.msg.dds_ import String_
from unitree_sdk2py.idl.unitree_hg.msg.dds_ import BmsState_, LowCmd_, LowState_

from adp_core.errors import AdpError
from adp_hardware import host
from adp_hardware.progress import PROGRESS_TOPIC
from adp_hardware.wire import BATTERY_TOPIC, COMMAND_TOPIC, STATE_TOPIC

DDS_SERIES = "0.10."

_NETWORK = """<CycloneDDS><Domain Id="any"><General>
<Interfaces><NetworkInterface address="{address}"/></Interfaces>
</General></Domain></CycloneDDS>"""
_LOOPBACK = """<CycloneDDS><Domain Id="any"><General>
<Interfaces><NetworkInterface address="{address}" multicast="false"/></Interfaces>
<AllowMulticast>false</AllowMulticast>
</General><Discovery>
<ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>30</MaxAutoParticipantIndex>
<Peers><Peer address="{address}"/></Peers>
</Discovery></Domain></CycloneDDS>"""


def dds_version() -> str:
    """The version of Cyclone DDS's binding, if it is one that may meet a robot."""
    version = metadata.version("cyclonedds")
    if not version.startswith(DDS_SERIES):
        raise AdpError(
            f"cyclonedds {version} is installed. The robot runs {DDS_SERIES}x, which other series "
            "can crash during discovery. Run: pip install cyclonedds==0.10.2"
        )
    return version


class _Packet:
    """Passes for one of the SDK's message types, and is never taken apart."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def serialize(self, **_: Any) -> bytes:
        return self.data

    @classmethod
    def deserialize(cls, data: bytes) -> "_Packet":
        return cls(data)


_TYPES = {
    name: type(kind.__name__, (_Packet,), {"__idl__": kind.__idl__})
    for name, kind in (
        (STATE_TOPIC, LowState_),
        (COMMAND_TOPIC, LowCmd_),
        (BATTERY_TOPIC, BmsState_),
        (PROGRESS_TOPIC, String_),
    )
}


class Reader:
    """Keeps the newest `depth` packets that others wrote, and drops older ones."""

    def __init__(self, participant: DomainParticipant, topic: Topic, depth: int) -> None:
        qos = Qos(Policy.History.KeepLast(depth), Policy.IgnoreLocal.Participant)
        self._reader, self._depth = DataReader(participant, topic, qos), depth
        self.condition = ReadCondition(
            self._reader, SampleState.Any | ViewState.Any | InstanceState.Any
        )
        self.written_at = 0.0
        """When the newest packet was written: Unix time on the writer's clock."""

    def take(self) -> list[bytes]:
        """The packets since the last call, oldest first. Never waits."""
        samples = [s for s in self._reader.take(self._depth) if not isinstance(s, InvalidSample)]
        if samples:
            self.written_at = samples[-1].sample_info.source_timestamp * 1e-9
        return [sample.data for sample in samples]


class Writer:
    def __init__(self, participant: DomainParticipant, topic: Topic) -> None:
        self._writer, self._type = DataWriter(participant, topic), topic.data_type

    def write(self, packet: bytes) -> None:
        """Never waits for a reader: only the last packet is kept for one that is slow."""
        self._writer.write(self._type(packet))


class Waiter:
    def __init__(self, participant: DomainParticipant, readers: tuple[Reader, ...]) -> None:
        self._set = WaitSet(participant)
        for reader in readers:
            self._set.attach(reader.condition)

    def wait(self, seconds: float) -> None:
        """Sleep until a reader has a packet, for `seconds` at most."""
        self._set.wait(max(0, round(seconds * 1e9)))


class Bus:
    """One DDS domain on one interface. The SDK allows a process only one such pair.

    On loopback nothing is multicast, so nothing leaves the host.
    """

    def __init__(self, interface: str, domain: int) -> None:
        dds_version()
        if not 0 <= domain <= host.MAX_DOMAIN:
            raise AdpError(f"DDS domain {domain} is not between 0 and {host.MAX_DOMAIN}")
        template = _LOOPBACK if interface == host.LOOPBACK else _NETWORK
        # The SDK takes no configuration but this, and its own also logs to a shared file in /tmp.
        channel.ChannelConfigHasInterface = template.format(
            address=host.interface_address(interface)
        )
        if not channel.ChannelFactory().Init(domain, interface):
            raise AdpError(f"Cyclone DDS cannot open domain {domain} on {interface}")
        self.interface, self.domain = interface, domain
        self._participant = DomainParticipant(domain)
        self._topics: dict[str, Topic] = {
            name: Topic(self._participant, name, kind) for name, kind in _TYPES.items()
        }

    def reader(self, topic: str, depth: int = 1) -> Reader:
        return Reader(self._participant, self._topics[topic], depth)

    def writer(self, topic: str) -> Writer:
        return Writer(self._participant, self._topics[topic])

    def waiter(self, *readers: Reader) -> Waiter:
        return Waiter(self._participant, readers)
