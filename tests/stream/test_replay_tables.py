import broker
from tests.support import assert_same_answers, fluxbroker


def test_real_supernovae_replayed_get_the_answers_of_classify(new_settings, data, tmp_path):
    settings, exports = new_settings(), data / "exports"
    table = broker.read([exports / "skyportal_ZTF21aaqjmps.csv", exports / "snana_HEAD.FITS"])
    last_seen = table.mjd.where(table.detected).groupby(table.object_id).transform("max")
    table[table.mjd <= last_seen].to_parquet(path := tmp_path / "real.parquet")
    sent = fluxbroker("replay", path, settings=settings).stdout
    assert f"Sent {table.detected.sum()} alerts" in sent
    fluxbroker("consume", "--until-idle", settings=settings)
    with broker.Client(settings) as client:
        assert_same_answers(client.objects(), broker.classify(path))
        assert set(client.objects().survey) == {"table"}
