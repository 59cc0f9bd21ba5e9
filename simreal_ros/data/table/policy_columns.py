"""Tells apart the policies whose trials share a table."""

from collections.abc import Mapping

import numpy as np

from simreal_ros.common.arrays import Indices
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.table.cells import BLANK
from simreal_ros.data.table.headings import Quantity, Vocabulary
from simreal_ros.data.table.sheet import Found, Sheet, find_every

QUANTITIES = {
    "policy": Quantity(
        others="policy_name policy_id policy_path method model model_name agent controller "
        "algorithm algo variant condition checkpoint ckpt",
        kind="label",
    )
}
_VOCABULARY = Vocabulary(QUANTITIES)


def find(headings: list[str], given: Mapping[str, str]) -> Found:
    """All the columns that name a policy: two checkpoints of one model are two policies."""
    return find_every("policy", headings, _VOCABULARY, given)


def choose(sheet: Sheet, policy: str | None) -> dict[str, Indices]:
    """The rows of each policy, or of that one, in a sheet that has read what ``find`` gave.

    A name is empty if the table gives none. Where several columns vary, it joins them with '/'.
    """
    found = _split(sheet)
    if policy is None:
        return found
    if policy not in found:
        has = f"It has {listed(list(found))}" if any(found) else "Name their column with --column"
        raise InputError(f"{sheet.path} has no policy '{policy}'. {has}")
    return {policy: found[policy]}


def _split(sheet: Sheet) -> dict[str, Indices]:
    named = [one for key, one in sheet.labels.items() if key.name == "policy"]
    named = [one for one in named if (one.codes != BLANK).any()]
    if not (named := [one for one in named if np.ptp(one.codes)] or named[:1]):
        return {"": np.arange(sheet.count)}
    codes = np.column_stack([one.codes for one in named])
    if (nameless := (codes == BLANK).all(axis=1)).any():
        raise sheet.error(
            sheet.line(int(nameless.argmax())),
            "the row names no policy, and others do. Fill that column in on every row",
        )
    _, firsts, policies = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    policies = policies.ravel()
    rows = np.split(np.argsort(policies, kind="stable"), np.cumsum(np.bincount(policies))[:-1])
    return {
        "/".join(str(one.label(int(one.codes[first]))) for one in named).strip("/"): rows[policy]
        for first, policy in sorted(zip(firsts.tolist(), range(len(rows)), strict=True))
    }
