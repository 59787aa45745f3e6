import io
from dataclasses import replace

import fastavro

from broker.alerts.decode import Decoder
from broker.alerts.replay import Replay
from broker.alerts.replay_layouts import as_it_is
from broker.alerts.schemas import Schemas, own_schema
from broker.context.record import PLASTICC_FACTS, Context
from broker.photometry.bands import ZTF_AA
from tests.support import curve_of


def test_any_table_keeps_its_names_bands_flags_and_context():
    curve = curve_of(6, bands=ZTF_AA)
    curve = replace(curve, detected=curve.mjd > 60_002, flagged=curve.mjd > 60_012)
    context = Context(10.0, -20.0, 0.05, "user", n_times_seen=5.0, host_name="NGC 1")
    contexts = {"SN 2030é": context, "7": Context(**PLASTICC_FACTS)}
    with Replay([("SN 2030é", curve), ("7", curve_of(1))], contexts, encode=as_it_is) as replay:
        packets = list(replay)
    simulated, first, *_, last = (Decoder(Schemas()).decode(p.data)[0] for p in packets)
    assert (len(packets), simulated.key, last.key) == (6, ("plasticc", "7"), ("table", "SN 2030é"))
    assert (last.curve, last.context) == (curve, context)
    assert (first.curve, first.context) == (curve[:2], replace(context, n_times_seen=None))
    record = fastavro.schemaless_reader(io.BytesIO(packets[-1].data[5:]), own_schema("table_alert"))
    assert record["detection"]["fluxNjy"] == curve.flux_njy[-1]
