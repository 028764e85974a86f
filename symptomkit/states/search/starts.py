"""Where climbs start: at random, from another model's optimum, or from a rearrangement of its states."""

from dataclasses import replace

import numpy as np

from symptomkit.states.engine.arrays import Array
from symptomkit.states.model.parameters import Model
from symptomkit.states.model.sequences import Sequences

_SOFT = 3.5  # logits; a probability much nearer 0 than this takes many steps to leave the boundary


def marginal_logits(model: Model, data: Sequences) -> Array:
    """(C,) the log share of each level among its item's answers."""
    counts = (data.codes[..., model.cell_item] == model.cell_code).sum(axis=(0, 1)) + 0.5
    return np.log(counts / model.by_item(counts)[model.cell_item])


def random_starts(model: Model, data: Sequences, n_starts: int, rng: np.random.Generator) -> Array:
    """(starts, parameters). Each state is drawn towards the answers of one random visit."""
    n, n_items = model.sizes, len(model.item_codes)
    marginal = marginal_logits(model, data)
    share = np.exp(marginal)
    mean = model.by_item(share * model.cell_code)
    spread = np.sqrt(model.by_item(share * model.cell_code**2) - mean**2 + 0.1)
    rows = data.codes[data.answered]
    picked = rows[rng.integers(len(rows), size=(n_starts, n.states))]
    deviation = np.where(picked < 0, 0.0, (picked - mean) / spread) * rng.uniform(0.2, 1, (n_starts, 1, 1))
    deviation += rng.normal(0, 0.5, (n_starts, n.states, 1)) + rng.normal(
        0, 0.3, (n_starts, n.states, n_items)
    )
    slopes = deviation / (2 * spread)  # (starts, S, J)

    points = np.zeros((n_starts, model.size))
    at = model.places
    if model.attributes is None:
        points[:, at.levels] = marginal + slopes[..., model.cell_item] * model.cell_score
    else:
        points[:, at.levels] = marginal
        points[:, at.contrasts] = 1.5 * slopes @ np.linalg.pinv(model.item_attributes).T
    scale = rng.uniform(0.3, 1.5, (n_starts, 1)) / (2 * spread.mean())
    points[:, at.locations] = scale * (rng.normal(size=(n_starts, n.masses)) if n.masses else 1.0)
    points[:, at.initial[:, 0]] = rng.normal(0, 0.5, (n_starts, n.states))
    if n.transition_terms:
        staying = rng.uniform(0, 3, (n_starts, 1))
        moves = rng.normal(0, 0.5, (n_starts, n.states**2)) - staying * (1 - np.eye(n.states).ravel())
        points[:, at.transition[:, 0]] = moves - model.continuous
    points[:, at.death] = np.log(((data.survival == 1).sum() + 0.5) / ((data.survival == 0).sum() + 0.5))
    return points


def convert(source: Model, point: Array, target: Model, states: Array | None = None) -> Array:
    """`point` in another model of the same items: exactly, if that model nests this one.

    `states` gives the source of each target state. One that is repeated is shared equally among its copies.
    """
    if source.item_codes != target.item_codes:
        source, point = _on_levels_of(target, source, point)
    states = np.arange(source.n_states) if states is None else states
    converted = np.zeros(target.size)
    old, new = source.parts(point), target.parts(converted)
    logits = source.logits(point)[states]
    if target.attributes is None:
        new.levels[:] = logits
    elif source.attributes is not None and source.sizes.attributes == target.sizes.attributes:
        new.levels[:], new.contrasts[:] = old.levels, old.contrasts[states]
    else:
        new.levels[:], new.contrasts[:] = _nearest_contrasts(
            target, logits if source.n_states == 1 else _soft_levels(target, logits)
        )

    _copy_terms(old.effects, source.item_terms, new.effects, target.item_terms)
    values, weights = source.intercepts(point)
    if source.random_effect == target.random_effect and len(old.locations) == len(new.locations):
        new.locations[:], new.masses[:] = old.locations, old.masses
    elif 0 < len(old.masses) < len(new.masses):  # the heaviest point is split
        kept = np.append(np.arange(len(values)), [weights.argmax()] * (len(new.masses) - len(values)))
        new.locations[:] = values[kept]
        new.masses[:, 0] = old.masses[kept, 0] - np.log(np.bincount(kept)[kept])
    else:
        sd = np.sqrt(weights @ (values - weights @ values) ** 2)
        new.locations[:] = sd * (np.linspace(-1.3, 1.3, target.n_nodes) if len(new.masses) else 1.0)

    copies = np.log(np.bincount(states)[states])
    _copy_terms(old.initial[states], source.initial_terms, new.initial, target.initial_terms)
    new.initial[:, 0] -= copies
    if target.transition_terms:
        moves: Array = old.transition.reshape(source.n_states, source.n_states, -1)
        if source.continuous != target.continuous:  # the odds of a move against staying are roughly its rate
            staying = np.einsum("rrk->rk", moves)[:, None]
            moves = moves * (1 - np.eye(source.n_states))[..., None] if source.continuous else moves - staying
        moves = moves[states][:, states].reshape(len(states) ** 2, -1)
        _copy_terms(moves, source.transition_terms, new.transition, target.transition_terms)
        new.transition[:, 0] -= np.tile(copies, len(states))
    if len(old.move_effects) and len(new.move_effects):
        _copy_terms(old.move_effects, source.move_terms, new.move_effects, target.move_terms)
    if source.death_terms is not None and target.death_terms is not None:
        new.death[:] = old.death[states]
        _copy_terms(old.death_effects, source.death_terms, new.death_effects, target.death_terms)
        new.loading[:] = old.loading.sum()
    return converted


def soften(model: Model, point: Array) -> Array:
    """A copy drawn back from the boundaries, where a climb would stick."""
    softened = point.copy()
    parts = model.parts(softened)
    if model.attributes is None:
        parts.levels[:] = _soft_levels(model, parts.levels)
    else:
        centre = np.median(parts.contrasts, axis=0)
        parts.contrasts[:] = centre + np.clip(parts.contrasts - centre, -2 * _SOFT, 2 * _SOFT)
    for choice in (parts.initial, parts.masses, *np.split(parts.transition, model.n_states)):
        if choice.size:
            highest = min(choice[:, 0].max(), 1.0) if model.continuous else choice[:, 0].max()
            choice[:, 0] = np.clip(choice[:, 0], highest - _SOFT, highest)
            choice[:, 1:] = np.clip(choice[:, 1:], -1, 1)
    if len(parts.move_effects):
        parts.move_effects[:] /= np.maximum(np.abs(model.move_effects(point)) / _SOFT, 1)
    if model.random_effect == "normal":  # an SD of zero is a stationary point
        parts.locations[:] = max(abs(parts.locations[0]), 0.5 / model.cell_score.max())
    return softened


def split(
    source: Model, point: Array, target: Model, n_starts: int, rng: np.random.Generator, dropped: int = -1
) -> Array:
    """Starts that split one state in two, in a model with a state more or in place of the `dropped` one."""
    kept, n_items = [s for s in range(source.n_states) if s != dropped], len(source.item_codes)
    bases = [soften(target, convert(source, point, target, np.array([*kept, twin]))) for twin in kept]
    order = rng.permutation(len(kept))
    points = np.array([bases[order[k % len(kept)]] for k in range(n_starts)])
    step = 1.0 / np.sqrt(target.cell_score.max())
    for start in points:
        parts = target.parts(start)
        if target.attributes is None:
            parts.levels[-1] += rng.normal(0, step, n_items)[target.cell_item] * target.cell_score
        parts.contrasts[-1] += rng.normal(0, step, target.sizes.attributes)
        parts.initial[-1, 0] += rng.normal(-0.5, 1)
        parts.transition[:, :1] += rng.normal(0, 0.7, parts.transition[:, :1].shape)
    return points


def jittered(model: Model, points: Array, n_starts: int, rng: np.random.Generator) -> Array:
    """Starts about each of `points` in turn, some far enough for a weak state to find a new role."""
    softened = np.array([soften(model, point) for point in points])
    noise = rng.normal(size=(n_starts, model.size)) * rng.uniform(0.6, 2.2, (n_starts, 1))
    return softened[np.arange(n_starts) % len(points)] + noise / np.sqrt(model.cell_score.max())


def _on_levels_of(target: Model, source: Model, point: Array) -> tuple[Model, Array]:
    """The source model with the target's levels of each item, their logits interpolated."""
    model = replace(source, item_codes=target.item_codes, item_values=target.item_values)
    logits = source.parts(point).levels
    if source.attributes is None:  # an empty level would leave its neighbours stuck near 0
        logits = np.log(source.normalise(logits) + np.exp(-2 * _SOFT))
    levels = [
        np.interp(new, old, row[source.cell_item == j])
        for row in logits
        for j, (new, old) in enumerate(zip(target.item_codes, source.item_codes, strict=True))
    ]
    return model, np.concatenate([*levels, point[logits.size :]])


def _soft_levels(model: Model, logits: Array) -> Array:
    return np.log(model.normalise(logits) + np.exp(-_SOFT))


def _nearest_contrasts(model: Model, logits: Array) -> tuple[Array, Array]:
    """Common level logits and each state's contrasts, by least squares on free logits (S, C)."""
    score = model.cell_score - (model.by_item(model.cell_score) / np.diff(model.first_cell))[model.cell_item]
    slopes = model.by_item((logits - logits.mean(axis=0)) * score) / (model.by_item(score**2) + 1e-12)
    return logits.mean(axis=0), slopes @ np.linalg.pinv(model.item_attributes).T


def _copy_terms(old: Array, old_terms: tuple[str, ...], new: Array, new_terms: tuple[str, ...]) -> None:
    for k, term in enumerate(new_terms):
        if term in old_terms:
            new[..., k] = old[..., old_terms.index(term)]
