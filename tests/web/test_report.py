"""Reports by service, and the links from their figures."""

import html
import re

import pytest

from tests.rig import Rig
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator


async def rows(rig, label="model", since="1h"):
    report = (await rig.web.get("/api/v1/report", params={"since": since, "by": label})).json()
    return {line["value"]: line for line in report["labels"]}


def near(share):
    return pytest.approx(share, abs=0.02)


@virtual
async def test_one_replica_of_four_that_is_down_costs_the_service_nothing():
    async with Rig(*(Simulator() for _ in range(4))) as rig:
        await rig.pass_(200)
        rig.sim.kill()
        await rig.pass_(200)
        line = (await rows(rig))["sim"]
    assert (line["service_availability"], line["availability"]) == (1, near(0.875))


@virtual
async def test_a_model_without_replicas_is_not_available_even_when_nothing_else_is_watched():
    async with Rig() as rig:
        targets = rig.settings["targets"]
        for watched, seconds in ((targets, 300), ([], 600), (targets, 300)):
            rig.reload(targets=watched)
            await rig.pass_(seconds)
        line = (await rows(rig))["sim"]
        assert (line["service_availability"], line["availability"]) == (near(0.5), 1)
        assert (await rows(rig, since="10m"))["sim"]["service_availability"] == near(0.5)
        assert (await rows(rig, "Node"))["e0"]["service_availability"] == near(1)


@virtual
async def test_time_in_which_the_watchdog_was_off_counts_for_nothing(tmp_path):
    async with Rig(state_dir=tmp_path) as rig:
        await rig.pass_(200)
        await rig.stop()
        await rig.pass_(500)
        await rig.start()
        await rig.pass_(200)
        assert (await rows(rig))["sim"]["service_availability"] == near(1)


@virtual
async def test_a_split_model_serves_only_while_each_role_does():
    rig = Rig(*(Simulator() for _ in range(3)))
    for target, role in zip(rig.settings["targets"], ("prefill", "decode", "decode"), strict=True):
        target["labels"] = {"role": role}
    async with rig:
        await rig.pass_(300)
        rig.sim.kill()
        await rig.pass_(100)
        assert (await rows(rig))["sim"]["service_availability"] == near(0.75)


@virtual
async def test_time_and_outages_belong_to_the_model_that_was_served_then_and_each_figure_links_to_them():
    async with Rig(Simulator(model="llama-3")) as rig:
        await rig.pass_(300)
        rig.sim.kill()
        await rig.pass_(100)
        rig.sim.model = "llama-3-70b"
        rig.sim.restart()
        await rig.pass_(400)
        old, new = (await rows(rig)).values()
        assert (old["value"], old["incidents"], old["service_availability"]) == ("llama-3", 1, near(0.75))
        assert (new["incidents"], new["availability"], new["service_availability"]) == (0, 1, near(1))
        links = re.findall(r'href="(incidents\?[^"]+)">(\d+) (?:outage|warning)', (await rig.web.get("/report")).text)
        assert len(links) == 10
        for link, number in links:
            assert f"<h1>{number} incident" in (await rig.web.get(f"/{html.unescape(link)}")).text


@virtual
async def test_a_removed_target_has_no_time_to_recover():
    async with Rig() as rig:
        await rig.pass_(60)
        rig.sim.kill()
        await rig.pass_(180)
        rig.reload(targets=[])
        line = (await rows(rig))["sim"]
    assert (line["incidents"], line["mean_seconds_to_recover"]) == (1, None)


@virtual
async def test_every_row_by_label_can_be_reached():
    rig = Rig(*(Simulator(model=f"m{number}") for number in range(36)))
    async with rig:
        await rig.pass_(10)
        pages = [(await rig.web.get(f"/report?page={number}")).text for number in (1, 7)]
    assert len(set(re.findall(r">((?:model|node)=\w+)</a>", "".join(pages)))) == 72 and "Page 2 of 2" in pages[1]
