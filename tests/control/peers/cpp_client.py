"""Moves the left elbow with `far-unitree-sdk`, a C++ client, and prints where it got to."""

import os
import sys
import time

import unitree_interface as sdk

domain, target = int(sys.argv[1]), float(sys.argv[2])
# The client knows only domain 0, which no simulation uses. On the wire, this makes it another.
config = f"""<CycloneDDS><Domain Id="any"><General>
<Interfaces><NetworkInterface address="127.0.0.1" multicast="false"/></Interfaces>
<AllowMulticast>false</AllowMulticast></General><Discovery>
<ExternalDomainId>{domain}</ExternalDomainId>
<ParticipantIndex>auto</ParticipantIndex><Peers><Peer address="127.0.0.1"/></Peers>
</Discovery></Domain></CycloneDDS>"""
robot = sdk.UnitreeInterface("lo", sdk.RobotType.G1, sdk.MessageType.HG, dds_config=config)
command = robot.create_zero_command()
command.q_target = [target * (joint == 18) for joint in range(29)]
while not (state := robot.read_low_state()).mode_machine or abs(state.motor.q[18] - target) > 0.1:
    robot.write_low_command(command)
    time.sleep(0.02)
print(state.motor.q[18], flush=True)
os._exit(0)  # Its threads do not end.
