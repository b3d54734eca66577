from bench import faults


def test_no_fault_loses_or_bounces_a_message(tmp_path):
    outcome = faults.run(tmp_path, messages=1200, rounds=1)
    assert outcome["answered 250"] >= 1200
    assert outcome["4xx"] and outcome["lost connections"], "the faults were not felt"
    assert (outcome["lost"], outcome["damaged"], outcome["5xx"]) == (0, 0, 0)
