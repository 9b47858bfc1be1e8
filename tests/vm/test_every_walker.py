"""The largest program that smolder can ask a verifier to accept."""

import json


def test_the_walkers_of_all_runtimes_load_together(guest):
    checks = json.loads(guest.run([guest.smolder, "doctor", "--json"]).stdout)["checks"]
    (row,) = (check for check in checks if check["name"] == "runtime walkers")
    assert row["status"] == "ok", row
