"""Networks, PPO and the prior."""

import numpy as np
import pytest
import torch

from adp_training.config import TrainConfig
from adp_training.learning.network import Network
from adp_training.learning.ppo import Ppo, advantages
from adp_training.learning.prior import DynamicsPrior, prior_reward
from adp_training.learning.soap import Soap
from adp_training.symmetry import VECTOR, signs
from adp_training.task.chance import Chance
from adp_training.trainer import Trainer


def small(count=16, **settings):
    return TrainConfig(environments=count, ppo={"rollout": 6, "minibatches": 2}, **settings)


def reflect(mirror, values):
    return values[:, list(mirror.index)] * torch.tensor(mirror.sign)


def test_advantages_are_the_discounted_sums_of_errors():
    rng = np.random.default_rng(0)
    reward, value = rng.normal(size=(9, 5)), rng.normal(size=(10, 5))
    fell = 1.0 * (rng.random((9, 5)) < 0.2)
    expected = np.zeros((9, 5))
    for start, robot in np.ndindex(9, 5):
        for t in range(start, 9):
            ahead = 0 if fell[t, robot] else 0.9 * value[t + 1, robot]
            error = reward[t, robot] + ahead - value[t, robot]
            expected[start, robot] += (0.9 * 0.8) ** (t - start) * error
            if fell[t, robot]:
                break
    got = advantages(*map(torch.tensor, (reward, value, fell)), 0.9, 0.8)
    np.testing.assert_allclose(got, expected, atol=1e-12)


def test_the_actor_is_still_symmetric_after_learning(references):
    trainer = Trainer(small(), references)
    actor = trainer.ppo.actor
    first = actor.network.weights.detach().clone()
    for _ in range(3):
        trainer.iterate()
    assert (actor.network.weights - first).abs().max() > 1e-3
    inputs = torch.randn(20, len(actor.observation.mirror))
    torch.testing.assert_close(
        actor.network(reflect(actor.observation.mirror, inputs)),
        reflect(actor.observation.action_mirror + VECTOR, actor.network(inputs)),
    )


def test_ppo_learns_what_is_rewarded():
    torch.manual_seed(0)
    ppo = Ppo(small(128), VECTOR, Chance(0, 128))
    inputs, knees = torch.zeros(len(ppo.actor.observation.mirror), 128), [3, 9]
    ppo.rollout.fell.fill_(1)
    for _ in range(40):
        ppo.begin_rollout()
        for step in range(6):
            ppo.record(step, inputs, inputs[:3])
            ppo.rollout.reward[step] = -(ppo.act(step)[knees] - 0.7).square().sum(0)
        ppo.update()
    np.testing.assert_allclose(ppo.actor.network(inputs.T).detach()[0, knees], 0.7, atol=0.1)


def test_the_rewards_of_both_losses():
    score = torch.tensor([-3.0, -1, 0, 1, 2])
    assert prior_reward(score, "least_squares").tolist() == [0, 0, 0.75, 1, 0.75]
    torch.testing.assert_close(prior_reward(score, "cross_entropy"), -(1 - score.sigmoid()).log())


def test_a_window_holds_the_last_frames_of_one_episode(references):
    prior = DynamicsPrior(small(2, prior={"window": 4}), references, Chance(0, 2))
    for step in range(8):
        features = torch.full((22, 2), (step + 1) * 0.25)
        prior.record(step % 6, features, torch.tensor([False, step == 4]))
    vertical_velocity = prior.windows[1, :, :, 2]
    assert vertical_velocity.tolist() == [[5, 6, 7, 8], [6, 6, 7, 8]]


@pytest.mark.parametrize("loss", ["least_squares", "cross_entropy"])
def test_the_prior_learns_to_prefer_references_with_matching_commands(references, loss):
    config = small(64, prior={"loss": loss, "batch": 64, "learning_rate": 3e-3})
    torch.manual_seed(0)
    prior = DynamicsPrior(config, references, Chance(0, 64))
    asked = torch.zeros(6 * 64, 8, 22)
    asked[..., 16] = 0.39 / 0.7
    clean = prior.references_like(asked.flatten(1)).view(prior.windows.shape)
    np.testing.assert_allclose(
        clean[..., 16:19] * 0.7, np.broadcast_to([0.4, 0, 0], (6, 64, 8, 3)), atol=1e-6
    )
    assert len(clean.flatten(0, 1).unique(dim=0)) > 20
    shaky = clean.clone()
    shaky[..., 3:6] += 0.5 + torch.randn_like(shaky[..., 3:6])
    prior.windows.copy_(shaky)
    for _ in range(30):
        prior.update()
    for_shaky = prior.rewards().mean()
    prior.windows.copy_(clean)
    assert prior.rewards().mean() > for_shaky + 0.1


@pytest.mark.parametrize("rotated", [False, True])
def test_soap_is_torchs_adam_in_the_eigenbases_of_the_gradients(rotated):
    torch.manual_seed(0)
    network = Network(signs(*[1] * 5), [], signs(*[1] * 3), 1.0)
    soap, rows, columns = Soap(network, torch.float32), torch.eye(3), torch.eye(5)
    gradients = 0.02 * torch.randn(20, 3, 3) @ torch.randn(20, 3, 5)
    if rotated:
        for gradient in gradients:
            soap.bases[0].observe(gradient)
        soap.refresh(network)
        faded = gradients * 0.97 ** (torch.arange(19, -1, -1)[:, None, None] / 2)
        rows = torch.linalg.eigh((faded @ faded.mT).sum(0))[1]
        columns = torch.linalg.eigh((faded.mT @ faded).sum(0))[1]
    matrix = network.split(network.weights.data)[0]
    twin = rows.T @ matrix @ columns
    adam = torch.optim.Adam([twin], 0.01, betas=(0.9, 0.98), eps=1e-9)
    for gradient in gradients:
        network.weights.grad = torch.cat([gradient.flatten(), torch.zeros(3)])
        soap.step(network, 0.01, observe=False)
        twin.grad = rows.T @ gradient @ columns
        adam.step()
    torch.testing.assert_close(matrix, rows @ twin @ columns.T, atol=1e-4, rtol=0)


def test_weights_go_from_the_first_to_the_usual_to_a_stages():
    config = small(
        steps=96 * 10, ramp=96 * 3, stages=[{"steps": (96 * 6, 96 * 8), "rewards": {"alive": 2}}]
    )
    trainer, alive = Trainer(config, None), []
    for _ in range(10):
        trainer.iterate()
        fell = trainer.ppo.rollout.fell.mean().item()
        alive.append(trainer.report()["reward/alive"] / (1 - fell))
    np.testing.assert_allclose(
        [alive[0], *alive[3:]], [0.2, 0.5, 0.5, 0.5, 0.5, 1.25, 2, 2], rtol=1e-5
    )
