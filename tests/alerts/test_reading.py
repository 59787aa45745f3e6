"""Messages that are read together give what each gives alone."""

import random

from broker.alerts.decode import Decoder
from broker.alerts.files import read_packets
from broker.alerts.received import open_message, read_all, receive
from broker.alerts.schemas import Schemas
from tests.support import rubin_packet, source, ztf_packet

STREAMS = ("babamul_ztf.avro", "fink_rubin_sn2026ctw.parquet", "lasair_lsst_kafka.json")


def essence(message):
    """As text, since a NaN equals nothing."""

    def of(alert):
        images = alert.cutouts and [*map(bytes, alert.cutouts[:3]), alert.cutouts.chip_pixel]
        rest = alert._replace(curve=alert.curve.digest(), cutouts=None, companions=())
        return repr(rest), repr(images), list(map(of, alert.companions))

    return list(map(of, message.alerts)), message.dead_letter


def test_real_packets_of_all_kinds_are_read_alike_in_any_company(data):
    folders = [data / "alerts" / survey for survey in ("ztf", "rubin", "elasticc")]
    files = read_packets([*folders, *(data / "streams" / name for name in STREAMS)])
    packets = [packet for _, packet in files]
    random.Random(0).shuffle(packets)
    decoder = Decoder(Schemas(data / "alerts/schemas"))
    together = read_all([open_message(decoder, packet, "file") for packet in packets])
    alone = [receive(decoder, packet, "file") for packet in packets]
    assert list(map(essence, together)) == list(map(essence, alone))
    assert {alert.survey for one in alone for alert in one.alerts} == {"ztf", "rubin", "elasticc"}


def test_a_packet_that_proves_unreadable_is_alone_a_dead_letter():
    packets = [rubin_packet(source(number)) for number in range(1, 6)]
    packets[1], packets[3] = rubin_packet(source(midpointMjdTai=1e9)), ztf_packet("nul\0name")
    decoder = Decoder(Schemas())
    read = read_all([open_message(decoder, packet, "file") for packet in packets])
    assert [[alert.alert_id for alert in one.alerts] for one in read] == [[1], [], [3], [], [5]]
    assert [one.dead_letter.payload for one in read if one.dead_letter] == packets[1::2]
