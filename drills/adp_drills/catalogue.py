"""Every drill, by name."""

from adp_drills import balance, host_faults, link_faults, robot_faults, takeover

DRILLS = {
    drill.name: drill
    for subject in (link_faults, robot_faults, balance, host_faults, takeover)
    for drill in subject.DRILLS
}
