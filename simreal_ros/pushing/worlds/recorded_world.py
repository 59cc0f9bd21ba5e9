"""The simulated world of a recorded run, as its simulator announced it."""

import json

from simreal_ros.common.errors import InputError
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.pushing.worlds.world import World


def read(bag: BagReader) -> World | None:
    for message in bag.messages(lambda channel: channel.topic.endswith("/world")):
        try:
            return World(**json.loads(decoding.decode(message).data))
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{message.topic} of {bag.path} is not a world: {error}") from error
    return None
