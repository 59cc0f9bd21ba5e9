"""Writes LeRobot datasets of known motions, in each version's layout and each convention."""

import json

import numpy as np

JOINTS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "gripper"]
SPANS = np.array([2549, 2303, 2000, 1484])  # ticks in each joint's calibrated range
TICK = 2 * np.pi / 4095
FPS = 30


def motions(episodes=3, frames=60, seed=0):
    """Targets and positions in ticks from the middle of each range, by episode, frame and joint."""
    rng = np.random.default_rng(seed)
    phases = rng.uniform(0, 6, (episodes, 1, len(SPANS))) + np.arange(frames + 1)[:, None] / 25
    path = 0.3 * SPANS * np.sin(phases)
    return path[:, 1:], np.round(path[:, :-1] + SPANS / 2) - SPANS / 2


def in_percent(ticks):
    values = 200 * ticks / SPANS
    values[..., -1] = 100 * ticks[..., -1] / SPANS[-1] + 50
    return values


def in_degrees(ticks, turn=4095):
    return np.concatenate([ticks[..., :-1] * 360 / turn, in_percent(ticks)[..., -1:]], axis=-1)


def write(folder, actions, states, names="usual", version="v3.0", robot="so101_follower"):
    import pyarrow as pa
    import pyarrow.parquet as pq

    def vectors(rows):
        kind = pa.list_(pa.float32(), rows.shape[1] if version == "v3.0" else -1)
        return pa.array(rows.tolist(), kind)

    tables = [
        pa.table(
            {
                "action": vectors(action),
                "observation.state": vectors(state),
                "timestamp": pa.array(np.arange(len(state)) / FPS, pa.float32()),
                "episode_index": np.full(len(state), episode),
            }
        )
        for episode, (action, state) in enumerate(zip(actions, states, strict=True))
    ]
    files = {f"episode_{k:06d}": table for k, table in enumerate(tables)}
    if version == "v3.0":
        files = {"file-000": pa.concat_tables(tables)}
    (folder / "data/chunk-000").mkdir(parents=True)
    for name, table in files.items():
        pq.write_table(table, folder / f"data/chunk-000/{name}.parquet")
    names = [f"{joint}.pos" for joint in JOINTS] if names == "usual" else names
    feature = {"dtype": "float32", "shape": [states[0].shape[1]], "names": names}
    info = {
        "codebase_version": version,
        "robot_type": robot,
        "fps": FPS,
        "total_frames": sum(map(len, tables)),
        "features": {"action": feature, "observation.state": feature},
    }
    (folder / "meta").mkdir()
    (folder / "meta/info.json").write_text(json.dumps(info))
    return folder
