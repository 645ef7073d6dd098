"""dcgm-exporter names causes."""

import httpx
import pytest

from tests.rig import Body, Rig
from tests.virtual_time import virtual
from vllm_watchdog.detection.witnesses.gpus import FOLLOW_ON_XIDS, HARMLESS_XIDS
from vllm_watchdog.logs import Catalogue
from vllm_watchdog.probes.gpus import read_cards
from vllm_watchdog.simulator import Simulator

USUAL = {
    "GPU_UTIL": 80,
    "MEM_COPY_UTIL": 40,
    "GPU_TEMP": 60,
    "SM_CLOCK": 1980,
    "THERMAL_VIOLATION": 0,
    "ECC_DBE_VOL_TOTAL": 1,
}


def exporter(rig, **second):
    """Two cards of this pod and one of another. Returns the readings of the last two."""
    cards = [("a", dict(USUAL)), ("a", USUAL | second), ("b", dict(USUAL))]

    async def answer(request):
        if request.url.host != "node":
            return None
        assert "authorization" not in request.headers
        lines = [
            f'DCGM_FI_DEV_{name}{{gpu="{n}",UUID="GPU-{n}",Hostname="gpu-1",pod="{pod}"}} {value}\n'
            for n, (pod, card) in enumerate(cards)
            for name, value in card.items()
        ]
        return httpx.Response(200, stream=Body("".join(lines).encode()))

    rig.network.intercept = answer
    return cards[1][1], cards[2][1]


def watched(**server):
    target = {"gpu_metrics_url": "node:9400/metrics", "api_key": "for-vllm", "labels": {"pod": "a"}}
    return Rig(Simulator(users=2, longest_prompt=300, **server), target=target)


@pytest.mark.parametrize(
    ("before", "after", "cause", "remedy"),
    [
        ({}, {"XID_ERRORS": 79}, "XID 79, it has fallen off the bus: GPU 1 of gpu-1", "reboot the host"),
        ({"XID_ERRORS": 13}, {"XID_ERRORS": 119}, "XID 119", "reset the GPU"),
        ({"XID_ERRORS": 0}, {"XID_ERRORS": 31}, "XID 31", "Restart the server"),
        ({}, {"ECC_DBE_VOL_TOTAL": 2}, "uncorrectable memory errors", "reset the GPU"),
        ({}, {"GPU_UTIL": 100, "MEM_COPY_UTIL": 0}, "stuck collective: GPU 1 of gpu-1", "links"),
        *(({}, {"XID_ERRORS": xid}, f"XID {xid}", "reset the GPU") for xid in (46, 110, 136, 155, 156, 158)),
        *(({}, {"XID_ERRORS": xid}, "", "nvidia-smi") for xid in (45, 154, 93, 106, 107, 121, 137, 141)),
        ({"XID_ERRORS": 79}, {}, "", "nvidia-smi"),
        ({}, {"XID_ERRORS": 43, "CLOCK_THROTTLE_REASONS": 0x40}, "", "nvidia-smi"),
    ],
)
@virtual
async def test_what_is_new_on_its_own_cards_is_the_cause_of_a_hang(before, after, cause, remedy):
    rig = watched()
    ours, theirs = exporter(rig, **before)
    async with rig:
        await rig.pass_(40)
        rig.sim.engine.freeze()
        ours |= after
        theirs["XID_ERRORS"] = 48
        await rig.pass_(45)
        (incident,) = rig.incidents
        assert cause in incident.cause and bool(cause) == bool(incident.cause) and remedy in incident.remedy
        assert "gpu" in rig.watch.witnesses


@virtual
async def test_an_xid_pages_nobody_while_it_serves_is_not_hidden_by_its_sequel_and_is_not_blamed_for_ever():
    rig = watched()
    ours, _ = exporter(rig)
    async with rig:
        for xid in (0, 95, 45):
            ours["XID_ERRORS"] = xid
            await rig.pass_(35)
        assert not rig.incidents
        for wait in (700, 0):
            rig.sim.engine.freeze()
            await rig.pass_(40)
            rig.sim.engine.thaw()
            await rig.pass_(wait)
        assert ["XID 95" in incident.cause for incident in rig.incidents] == [False, True]


@pytest.mark.parametrize(
    "sign", [{"CLOCKS_EVENT_REASONS": 0x24}, {"GPU_TEMP": 91, "SM_CLOCK": 345}, {"THERMAL_VIOLATION": 2e10}]
)
@virtual
async def test_heat_is_the_cause_of_slowness(sign):
    rig = watched()
    ours, _ = exporter(rig)
    async with rig:
        await rig.pass_(125)
        rig.sim.engine.slowdown = 30
        ours |= sign
        await rig.pass_(90)
        assert (rig.incidents[0].reason, rig.incidents[0].cause) == (
            "slow",
            "A GPU is throttled for heat: GPU 1 of gpu-1",
        )


@virtual
async def test_an_exporter_that_fails_is_a_warning_on_the_page_and_nothing_more():
    rig = watched()
    rig.network.sims = rig.sims | {"node": Simulator(listening=False)}
    async with rig:
        await rig.pass_(60)
        assert rig.watch.warnings == ["gpu_metrics_url gives no readings: connection refused."] and not rig.incidents


def test_each_mig_instance_has_its_own_pod():
    page = b'DCGM_FI_DEV_GPU_TEMP{gpu="0",GPU_I_ID="1",pod="a"} 50\n'
    page += b'DCGM_FI_DEV_GPU_TEMP{gpu="0",GPU_I_ID="2",pod="b"} 60\n'
    assert [(card.name, card.temperature) for card in read_cards(page, "a")] == [("GPU 0 (MIG instance 1)", 50)]


def test_the_log_and_the_exporter_agree_on_which_xids_report_a_failure():
    entry = Catalogue.load().by_id["gpu_xid_error"]
    ignored = [code for code in range(1, 200) if not entry.pattern.search(f"NVRM: Xid (PCI:0000:5e:00): {code}, x")]
    assert ignored == sorted({*HARMLESS_XIDS, *FOLLOW_ON_XIDS} - {0})
