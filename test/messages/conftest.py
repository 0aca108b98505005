import pytest


@pytest.fixture
def new(ros):
    from drive_stack.nodes.base import new

    return new


@pytest.fixture
def wire(ros):
    """A real message, serialised and read back as DDS would."""
    from rclpy.serialization import deserialize_message, serialize_message

    return lambda message: deserialize_message(serialize_message(message), type(message))
