import numpy as np
import pytest

from gridward import errors
from gridward.grid import load_case
from gridward.longterm.dataset import DatasetSpec
from gridward.powerflow import Margin, margin
from gridward.v1 import array_pb2, simulation_pb2, steady_state_pb2
from gridward.wire.messages import array_from, from_message, to_message
from gridward.wire.status import from_status, to_status


def test_a_result_crosses_unchanged():
    found = margin(load_case("case39"))
    message = to_message(steady_state_pb2.Margin, found)
    np.testing.assert_equal(vars(from_message(Margin, message)), vars(found))


def test_unset_fields_take_the_defaults_and_zeros_do_not():
    message = simulation_pb2.DatasetSpec(fluctuation_percent=0, q_limits=False)
    assert from_message(DatasetSpec, message) == DatasetSpec(fluctuation_percent=0, q_limits=False)


def test_an_unknown_enum_value_is_refused():
    with pytest.raises(errors.InvalidInputError, match="patterns has no value numbered 9"):
        from_message(DatasetSpec, simulation_pb2.DatasetSpec(patterns=[9]))


@pytest.mark.parametrize("shape", [[3], [-2, -1], [2**40, 0], [1, 1, 1, 1, 2]])
def test_bytes_that_do_not_fit_their_shape_are_refused(shape):
    array = array_pb2.Array(element_type="ELEMENT_TYPE_FLOAT32", shape=shape, data=bytes(8))
    with pytest.raises(errors.InvalidInputError, match="vm_pu has 8 bytes"):
        array_from(array, "vm_pu")


@pytest.mark.parametrize("kind", errors.GridwardError.__subclasses__())
def test_every_error_keeps_its_type_message_and_field(kind):
    error = from_status(to_status(kind("the cause", "spec.seed")))
    assert (type(error), str(error), error.field) == (kind, "the cause", "spec.seed")
