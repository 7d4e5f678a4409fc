"""Moves the left elbow with the vendor's Python SDK, unmodified, and prints where it got to."""

import sys
import time

from unitree_sdk2py.core.channel import (
    ChannelFactoryInitialize,
    ChannelPublisher,
    ChannelSubscriber,
)
from unitree_sdk2py.idl.default import unitree_hg_msg_dds__LowCmd_
from unitree_sdk2py.idl.unitree_hg.msg.dds_ import LowCmd_, LowState_
from unitree_sdk2py.utils.crc import CRC

domain, target = int(sys.argv[1]), float(sys.argv[2])
ChannelFactoryInitialize(domain, "lo")
subscriber, publisher = (
    ChannelSubscriber("rt/lowstate", LowState_),
    ChannelPublisher("rt/lowcmd", LowCmd_),
)
subscriber.Init()
publisher.Init()
command = unitree_hg_msg_dds__LowCmd_()
elbow = command.motor_cmd[18]
elbow.mode, elbow.q, elbow.kp, elbow.kd = 1, target, 60.0, 2.0
while abs((state := subscriber.Read()).motor_state[18].q - target) > 0.1:
    assert state.crc == CRC().Crc(state)
    command.mode_machine = state.mode_machine
    command.crc = CRC().Crc(command)
    publisher.Write(command)
    time.sleep(0.02)
print(state.motor_state[18].q)
