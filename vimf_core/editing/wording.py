"""Words the cure of a doubt or an error as a gesture, where a shot file would need a key."""

GESTURES = {
    "set 'pitch_deg' (0 is level, 90 is from above)": "drag the horizon,",
    "Set 'airborne' on what should fall at once, or 'stands_on' on what stands": (
        "Click it, and choose what it stands on"
    ),
    "set 'ground.at' to the spot on it right below what is in the air": (
        "drag from what is in the air to the floor right below it"
    ),
    "set 'ground.none'": "press “No floor”",
    "set 'ground.at' to the spot right below": "drag from the object to the floor right below",
    "Set 'shape' to 'cylinder' on what is round": "Click what is round, and make it a cylinder",
    "Set 'shape' to 'cylinder', 'cup' or 'bowl' on what is none": (
        "Click what is none, and choose its shape"
    ),
    "set its 'stands_on' to 'ground'": "click it, and let it stand on the ground",
    "set its 'stands_on' to": "click it, and let it stand on object",
    "give 'size_m', the longest side of the largest object": "click an object, and type its size",
    "'ground.outline'": "The surface",
    "'ground.at'": "The floor spot",
    "choose lower spots, or a larger 'pitch_deg'": "drag it lower, or the horizon higher",
    "give a larger 'pitch_deg', or remove its 'stands_on'": "drag the horizon higher",
    "remove 'ground.none'": "switch “No floor” off",
    "'stands_on' goes": "What stands on what goes",
}


def in_editor_words(message: str) -> str:
    for keys, gesture in GESTURES.items():
        message = message.replace(keys, gesture)
    return message
