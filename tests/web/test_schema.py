"""Every JSON reply follows the schema that the watchdog itself serves."""

import re

import jsonschema

from tests.rig import Rig
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator

BODIES = {"silences": {"match": {"target": "e1"}, "duration": "1h"}, "notes": {"note": "On it"}}


@virtual
async def test_each_reply_follows_the_schema_and_has_no_field_beyond_it():
    async with Rig(
        Simulator(), Simulator(adapters=("sql",)), groups=[{"by": "model"}], target={"models": "all"}
    ) as rig:
        await rig.pass_(60)
        rig.sim.kill()
        await rig.pass_(40)
        schema = (await rig.web.get("/api/v1/openapi.json")).json()
        for model in schema["components"]["schemas"].values():
            model["additionalProperties"] = False
        incident = rig.service.book.open["e0"]
        routes = [(method, path, each) for path, own in schema["paths"].items() for method, each in own.items()]
        checked = 0
        for method, path, operation in sorted(routes, key=lambda route: "retire" in route[1]):
            name = incident.id if "incident_id" in path else "model=sim" if "retire" in path else "e1"
            body = BODIES.get(path.rpartition("/")[2]) if method == "post" else None
            reply = await rig.web.request(method, re.sub(r"\{\w+}", name, path), json=body)
            (media_type, declared), *_ = operation["responses"][str(reply.status_code)]["content"].items()
            assert reply.headers["content-type"].startswith(media_type), path
            if media_type == "application/json":
                jsonschema.validate(reply.json(), declared["schema"] | {"components": schema["components"]})
                checked += reply.is_success
        assert checked >= 16


@virtual
async def test_the_models_drop_no_field_of_a_target_or_an_incident():
    async with Rig() as rig:
        await rig.pass_(20)
        rig.sim.kill()
        await rig.pass_(30)
        assert (await rig.web.get("/api/v1/targets")).json() == {"targets": [rig.watch.to_json()]}
        assert (await rig.web.get("/api/v1/incidents")).json()["incidents"] == [rig.incidents[0].to_json()]
