"""The simulated world of a recorded run, as its simulator announced it."""

import json

from simreal_ros.errors import InputError
from simreal_ros.records import bag_decoding
from simreal_ros.records.bag_reader import BagReader
from simreal_ros.sim.world import World


def read(bag: BagReader) -> World | None:
    for message in bag.messages(lambda channel: channel.topic.endswith("/world")):
        try:
            return World(**json.loads(bag_decoding.decode(message).data))
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{message.topic} of {bag.path} is not a world: {error}") from error
    return None
