"""Words a doubt's cure as a gesture in the editor, where a shot file would need a key."""

GESTURES = {
    "set 'pitch_deg' (0 is level, 90 is from above)": "drag the horizon,",
    "Set 'airborne' on what should fall at once, or 'stands_on' on what stands": (
        "Click it, and choose what it stands on"
    ),
    "'ground.outline' does not reach": "The surface does not reach",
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
}


def in_editor_words(doubt: str) -> str:
    for keys, gesture in GESTURES.items():
        doubt = doubt.replace(keys, gesture)
    return doubt
