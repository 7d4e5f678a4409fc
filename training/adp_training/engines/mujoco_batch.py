"""Batched MuJoCo behind the engine interface."""

import time
from dataclasses import fields

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch

from adp_core import g1
from adp_core.g1 import Motor, torque_bounds
from adp_sim.model import FLOOR, SOLE_GEOMS
from adp_training.engines.base import PHYSICS_STEPS, Engine, training_spec
from adp_training.engines.table import ABSURD, Table

_STATE = {
    "qpos": ("base_pos", "base_quat", "joint_pos"),
    "qvel": ("base_vel", "base_spin", "joint_vel"),
}
_MOTION = ("com_pos", "com_vel", "momentum", "torso_up", "foot_pos", "foot_vel", "foot_up")


class MujocoEngine(Engine):
    """Runs on as many threads as torch."""

    def __init__(self, variant: int, table: Table) -> None:
        spec = training_spec(variant)
        _add_sensors(spec)
        self._model = spec.compile()
        super().__init__(self._model, variant, table)
        self._batch = Batch(self._model, table.count, torch.get_num_threads())
        for name in ("sensordata", "actuator_force", "geom_xpos", "geom_xmat"):
            self._batch.bind(name)
        self.parameters_changed()

    def _read(self, name: str) -> np.ndarray:
        """A writable view of a field of the table, with the environments first."""
        return np.moveaxis(getattr(self.table, name).numpy(), -1, 0)

    def parameters_changed(self) -> None:
        expand, read = self._batch.expand, self._read
        expand("body_mass")[:, 1:] = read("mass")
        expand("body_ipos")[:, 1:] = read("centre")
        expand("dof_armature")[:, 6:] = read("armature")
        expand("dof_frictionloss")[:, 6:] = read("dry_friction")
        expand("dof_damping")[:, 6:] = read("viscous_friction")
        expand("actuator_biasprm")[..., 1] = -read("stiffness")
        expand("actuator_biasprm")[..., 2] = -read("damping")
        expand("geom_friction")[:, self._model.geom(FLOOR).id, 0] = read("friction")
        expand("opt.gravity")[:] = read("gravity")
        self._batch.set_const()

    def simulate(self, steps: int) -> None:
        batch, read, table = self._batch, self._read, self.table
        for vector, names in _STATE.items():
            batch.bind(vector)[:] = np.hstack([read(name) for name in names])
        batch.xfrc_applied[:, self._model.body(g1.TORSO_LINK).id, :3] = read("push_force")
        limits = [field.name.replace("torque_limit", "braking_torque") for field in fields(Motor)]
        motors = Motor(*map(read, limits))
        batch.time = 1.0  # MuJoCo restarts a simulation that diverges, from time zero.
        table.results.zero_()
        for step in range(steps):
            age = np.ceil((read("delay") - step) / PHYSICS_STEPS).clip(0).astype(int)
            batch.ctrl = read("stiffness") * read("targets")[np.arange(table.count), age]
            bounds = torque_bounds(motors, batch.qvel[:, 6:])
            batch.expand("actuator_forcerange")[:] = np.stack(bounds, axis=-1)
            began = time.perf_counter()
            batch.step()
            self.physics_seconds += time.perf_counter() - began
            self._accumulate(1 / steps)
        self._report()

    def _sensor(self, name: str) -> np.ndarray:
        return np.asarray(self._batch.sensor(name).data)

    def _accumulate(self, share: float) -> None:
        batch, read = self._batch, self._read
        for side in range(2):
            read("foot_force")[:, side] += share * self._sensor(f"foot_force{side}")
        read("torque")[:] += share * batch.actuator_force
        read("power")[:] += share * (batch.actuator_force * batch.qvel[:, 6:]).clip(0).sum(axis=1)
        overlap = read("self_overlap")
        np.maximum(overlap, -self._sensor("self_distance")[:, 0], out=overlap)

    def _report(self) -> None:
        batch, read, model, table = self._batch, self._read, self._model, self.table
        for vector, names in _STATE.items():
            ends = np.cumsum([read(name).shape[1] for name in names])
            for name, part in zip(names, np.hsplit(batch.bind(vector), ends[:-1]), strict=True):
                read(name)[:] = part
        for name in _MOTION:
            if name.startswith("foot"):
                read(name)[:] = np.stack([self._sensor(f"{name}{side}") for side in (0, 1)], axis=1)
            else:
                read(name)[:] = self._sensor(name)

        half_length, radius = model.geom_size[:, 1], model.geom_size[:, 0]
        bottom = batch.geom_xpos[..., 2] - np.abs(batch.geom_xmat[..., 8]) * half_length - radius
        soles = [[model.geom(name).id for name in foot] for foot in SOLE_GEOMS]
        capsules = (model.geom_type == mujoco.mjtGeom.mjGEOM_CAPSULE) & (model.geom_contype > 0)
        read("sole_height")[:] = bottom[:, soles].min(axis=2)
        read("body_height")[:] = bottom[:, capsules].min(axis=1)

        restarted = torch.from_numpy(batch.time.ravel() < 1.0)
        blown = restarted | ~(table.results.abs().sum(dim=0) < ABSURD)
        if blown.any():
            batch.reset(blown.nonzero()[:, 0].numpy())
            table.results[:, blown] = 0
            table.base_quat[0, blown] = table.blown[blown] = 1


def _add_sensors(spec: mujoco.MjSpec) -> None:
    kinds, objects = mujoco.mjtSensor, mujoco.mjtObj

    def on(name: str, kind: int, link: str, frame: int = objects.mjOBJ_XBODY) -> None:
        spec.add_sensor(name=name, type=kind, objtype=frame, objname=link)

    def contact(name: str, field: int, reduce: int, *ends: tuple[int, str]) -> None:
        (objtype, objname), (reftype, refname) = ends
        spec.add_sensor(
            name=name,
            type=kinds.mjSENS_CONTACT,
            objtype=objtype,
            objname=objname,
            reftype=reftype,
            refname=refname,
            intprm=[1 << int(field), reduce, 1],
        )

    on("com_pos", kinds.mjSENS_SUBTREECOM, g1.BASE_LINK, objects.mjOBJ_BODY)
    on("com_vel", kinds.mjSENS_SUBTREELINVEL, g1.BASE_LINK, objects.mjOBJ_BODY)
    on("momentum", kinds.mjSENS_SUBTREEANGMOM, g1.BASE_LINK, objects.mjOBJ_BODY)
    on("torso_up", kinds.mjSENS_FRAMEZAXIS, g1.TORSO_LINK)
    data, nearest, net_force = mujoco.mjtConDataField, 1, 3
    floor, robot = (objects.mjOBJ_GEOM, FLOOR), (objects.mjOBJ_XBODY, g1.BASE_LINK)
    contact("self_distance", data.mjCONDATA_DIST, nearest, robot, robot)
    for side, link in enumerate(g1.FOOT_LINKS):
        on(f"foot_pos{side}", kinds.mjSENS_FRAMEPOS, link)
        on(f"foot_vel{side}", kinds.mjSENS_FRAMELINVEL, link)
        on(f"foot_up{side}", kinds.mjSENS_FRAMEZAXIS, link)
        foot = (objects.mjOBJ_BODY, link)
        contact(f"foot_force{side}", data.mjCONDATA_FORCE, net_force, floor, foot)
