"""A quick proof holds, and each way that a proof can fail is reported."""

from unittest.mock import patch

import pytest
from amaranth import Signal

from tests.signoff.formal import arbiters, queues, router
from tests.support.proof import Proof, Verdict
from waferlab.firmware import SMALL
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.wse.input_queues import InputQueues
from waferlab.hdl.wse.router.output import OutputPort

PASS = Verdict("PASS", [])


def test_the_arbiter_starves_no_one(tmp_path):
    assert list(arbiters.thread_arbiter(SMALL).check(tmp_path)) == [PASS, PASS]


def test_an_arbiter_with_a_favourite_does(tmp_path):
    class Unfair(RoundRobin):
        def elaborate(self, platform):
            m = super().elaborate(platform)
            with m.If(self.requests[0]):
                m.d.comb += self.grant.eq(1)
            return m

    with patch.object(arbiters, "RoundRobin", Unfair):
        proof = arbiters.thread_arbiter(SMALL)
    proof.depth = 3
    assert next(proof.check(tmp_path)).status == "FAIL"


def test_the_blocks_own_asserts_are_proved_with_no_claim_from_outside(tmp_path):
    class Generous(RoundRobin):
        def elaborate(self, platform):
            m = super().elaborate(platform)
            with m.If(self.requests == 0b101):
                m.d.comb += self.grant.eq(0b101)
            return m

    sound, broken = (Proof(kind(3), depth=1, cover_depth=1) for kind in (RoundRobin, Generous))
    assert next(sound.check(tmp_path)) == PASS
    assert next(broken.check(tmp_path)) == (
        "FAIL",
        ["assert_the_grant_0b_is_not_one_of_the_requests_0b"],
    )


@pytest.mark.slow
def test_a_link_that_ignores_its_credit_fails_the_routers_assert(tmp_path):
    class Eager(OutputPort):
        def elaborate(self, platform):
            m = super().elaborate(platform)
            if self.is_link:
                with m.If(self.port.pending.any()):
                    m.d.comb += self.port.valid.eq(1)
            return m

    with patch("waferlab.hdl.wse.router.router.OutputPort", Eager):
        proof = router.router(SMALL)
    proof.depth = 6
    verdict = next(proof.check(tmp_path))
    assert verdict.status == "FAIL"
    assert any("out_checker_a_wavelet" in name for name in verdict.broken)


def test_a_claim_that_fails_beyond_the_depth_is_not_proved_nor_a_late_cover_reached(tmp_path):
    proof, count = arbiters.thread_arbiter(SMALL), Signal(8)
    proof.m.d.sync += count.eq(count + 1)
    proof.claim("never_100", count != 100)
    proof.cover("is_100", count == 100)
    assert list(proof.check(tmp_path)) == [("UNKNOWN", ["never_100"]), ("FAIL", ["is_100"])]


@pytest.mark.slow
def test_a_queue_that_takes_one_too_many_overflows(tmp_path):
    class Greedy(InputQueues):
        def elaborate(self, platform):
            m = super().elaborate(platform)
            m.d.comb += self.room.eq(-1)
            return m

    with patch.object(queues, "InputQueues", Greedy):
        proof = queues.input_queues(SMALL)
    proof.depth = 10
    assert next(proof.check(tmp_path)).status == "FAIL"
