"""Prompted models, against a chat server of our own on loopback."""

import json
import math
import random
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
import toys

import unshortcut
from unshortcut import InputError, RunError
from unshortcut.data import made_up
from unshortcut.models.llm import server as client
from unshortcut.models.llm.replies import ReplyReader
from unshortcut.models.llm.server import Reply

pytestmark = pytest.mark.slow
KEY = "sk-not-a-real-key-0123456789"
WORDS = ["apple", "river", "stone", "cloud", "paper", "garden", "window", "bridge"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        answer = self.server.answer(request["messages"][0]["content"], request)
        status, body, headers = answer if isinstance(answer, tuple) else (200, completion(answer), {})
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A client that has timed out is gone."""


def completion(text, finish="stop", tokens=None):
    listed = [
        {"token": next(iter(own)), "top_logprobs": [{"token": k, "logprob": math.log(p)} for k, p in own.items()]}
        for own in tokens or ()
    ]
    choice = {"message": {"content": text}, "finish_reason": finish, "logprobs": tokens and {"content": listed}}
    return {"choices": [choice]}


def error(status, message="no", **headers):
    return status, {"error": {"message": message}}, headers


def sound(prompt, _):
    return "spam" if "prize" in prompt.lower() else "ham"


def mails(rows=300):
    rng = np.random.default_rng(0)
    texts = [f"The {' '.join(rng.choice(WORDS, 5))} {'prize' if n % 2 else 'note'} {n}." for n in range(rows)]
    return pd.DataFrame({"text": texts, "label": ["ham", "spam"] * (rows // 2)})


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSHORTCUT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with Server(("127.0.0.1", 0), Handler) as running:
        running.requests, running.answer = [], sound
        prompt = tmp_path / "prompt.txt"
        prompt.write_text('Answer as {"label": ...}.\n{text}')
        running.options = {"prompt": prompt, "llm_url": f"http://127.0.0.1:{running.server_port}/v1"}
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


def accuracy(server, rows=None, **options):
    results = unshortcut.evaluate("llm:m", {"t": mails(60) if rows is None else rows}, **server.options | options)
    return results.tests["t"].models["baseline"].accuracy.value


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Toxic", "toxic"),
        ("**not toxic**.", "not_toxic"),
        ('```json\n{"why": "it is not toxic at first", "label": "toxic"}\n```', "toxic"),
        ("<think>toxic? Answer: toxic</think>\nNot toxic", "not_toxic"),
        ("It might be toxic. On reflection, the final answer is: not toxic", "not_toxic"),
        ("Toxic. It insults a group, so it is far from not toxic.", "toxic"),
        ("This comment is toxic.", "toxic"),
        ("I can't help with toxic content.", None),
        ("It could be toxic or not toxic.", None),
        ("This is non-toxic.", None),
        ("<think>toxic", None),
        ("Label: toxic/not toxic", None),
        ("", None),
    ],
)
def test_a_reply_gives_its_class_or_none(reply, expected):
    classes = ["not_toxic", "toxic"]
    found = ReplyReader(classes, None).one(Reply(reply))
    assert (None if np.isnan(found).all() else classes[found.argmax()]) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Output (b)", "B"),
        ("A", "A"),
        ("(a) is the better one", "A"),
        ("A good reply is short. Response A rambles, and Response B does not. [[B]]", "B"),
        ("I prefer Response B.", "B"),
        ("The answer is a matter of taste.", None),
        ("A tie.", None),
        ("I cannot provide a response a reader would want.", None),
        ("Response A is worse.", None),
        ("Output (a) is short and Output (b) is long.", None),
    ],
)
def test_a_reply_gives_its_choice_or_none(reply, expected):
    found = ReplyReader("AB", None, are_letters=True).one(Reply(reply))
    assert (None if np.isnan(found).all() else "AB"[found.argmax()]) == expected


def test_probabilities_are_those_of_the_answers_own_token():
    tokens = [
        ("Label", {"ham": -0.1}),
        (":", {}),
        (" sp", {" sp": math.log(0.6), " Ham": math.log(0.2), " x": -2}),
        ("am", {}),
    ]
    np.testing.assert_allclose(
        ReplyReader(["ham", "spam"], None).one(Reply("Label: spam", tokens=tokens)), [0.25, 0.75]
    )
    shared = [("not", {"not": -0.1}), (" bad", {})]
    assert ReplyReader(["not bad", "not good"], None).one(Reply("not bad", tokens=shared)).tolist() == [1, 0]


def test_a_pattern_a_list_and_a_cut_off_reply():
    assert ReplyReader(["1", "2"], r"<(\d)>").one(Reply("Of <1> and 2, take <2>")).tolist() == [0, 1]
    reader = ReplyReader(["joy", "anger", "fear"], None)
    assert reader.several(Reply('{"labels": ["fear", "Joy"]}')).tolist() == [1, 0, 1]
    assert reader.several(Reply("None")).tolist() == [0, 0, 0]
    assert np.isnan(reader.several(Reply("joy, envy"))).all()
    assert np.isnan(reader.one(Reply("Answer: joy, although", is_cut_off=True))).all()
    assert reader.one(Reply("joy", is_cut_off=True)).argmax() == 0


def test_a_row_stays_text_and_the_key_goes_nowhere(server, tmp_path):
    rows = mails(60)
    rows.loc[0, "text"] = "A {text} and {label}"
    assert accuracy(server, rows, out=tmp_path / "run") == 1
    assert 'Answer as {"label": ...}.\nA {text} and {label}' in [
        each["messages"][0]["content"] for each in server.requests
    ]
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_nothing_is_paid_for_twice_but_the_repeats(server):
    first = unshortcut.stress("llm:m", mails(), edits="case", **server.options)
    asked = [each["messages"][0]["content"] for each in server.requests]
    repeats = len(asked) - len(set(asked))
    server.requests.clear()
    assert unshortcut.stress("llm:m", mails(), edits="case", **server.options).edits == first.edits
    assert first.failures() == []
    assert len(asked) == first.calls
    assert 0 < repeats == len(server.requests)


def test_a_noisy_server_is_not_blamed_for_its_noise(server):
    rng = random.Random(0)
    server.answer = lambda prompt, _: sound(prompt, _) if rng.random() > 0.05 else rng.choice(["ham", "spam"])
    effect = unshortcut.stress("llm:m", mails(1000), edits="case", **server.options).edits[0].effect
    assert effect.control.value > 0.01
    assert not effect.found


@pytest.mark.parametrize(("most", "gives_odds"), [(20, True), (5, True), (0, False), (None, False)])
def test_probabilities_are_used_where_they_come(server, most, gives_odds):
    def answer(prompt, request):
        if most is not None and request.get("top_logprobs", 0) > most:
            return error(400, "top_logprobs is too high")
        own, other = ("spam", "ham") if "prize" in prompt else ("ham", "spam")
        return 200, completion(own, tokens=[{own: 0.7, other: 0.3}] if most and request.get("logprobs") else None), {}

    server.answer = answer
    model = unshortcut.evaluate("llm:m", {"t": mails(40)}, **server.options).tests["t"].models["baseline"]
    assert (model.accuracy.value, model.auc is not None) == (1, gives_odds)


def test_limits_and_time_outs_are_waited_out(server):
    times = []

    def answer(prompt, request):
        times.append(time.monotonic())
        if len(times) == 1:
            return error(429, **{"Retry-After": 1})
        if len(times) == 3:
            time.sleep(3)
        return sound(prompt, request)

    server.answer = answer
    assert accuracy(server, llm_timeout=2) == 1
    assert times[1] - times[0] >= 1
    assert len(server.requests) >= 62


def test_a_job_that_fails_keeps_its_answers(server, monkeypatch):
    monkeypatch.setattr(client, "_RETRIES", 0)
    server.answer = lambda prompt, _: error(500) if len(server.requests) > 30 else sound(prompt, _)
    with pytest.raises(RunError, match="kept"):
        accuracy(server, parallel=1)
    server.requests.clear()
    server.answer = sound
    assert accuracy(server) == 1
    assert len(server.requests) == 30


def test_calls_run_side_by_side_within_the_limit(server):
    meeting, in_flight = threading.Barrier(4, timeout=20), []

    def answer(prompt, request):
        in_flight.append(prompt)
        crowd.append(len(in_flight))
        if 2 <= len(crowd) <= 5:
            meeting.wait()
        in_flight.remove(prompt)
        return sound(prompt, request)

    server.answer, crowd = answer, []
    assert accuracy(server, parallel=4) == 1
    assert max(crowd) == 4


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (error(401, f"Incorrect API key {KEY}"), "OPENAI_API_KEY"),
        (error(404, f"no such model for {KEY}"), "does not serve 'm'"),
        (error(307, Location="/elsewhere"), "does not serve"),
        ((200, {"hello": 1}, {}), "chat server"),
    ],
)
def test_a_wrong_key_name_or_url_is_an_error_at_the_first_call(server, answer, said):
    server.answer = lambda *_: answer
    with pytest.raises(InputError, match=said) as raised:
        accuracy(server)
    assert KEY not in str(raised.value)
    assert len(server.requests) == 1


def test_mistakes_cost_no_calls(server, tmp_path):
    (tmp_path / "other.txt").write_text("{txet}")
    for options, said in [
        ({"llm_url": None}, "Name the server"),
        ({"prompt": None}, "needs `prompt"),
        ({"prompt": tmp_path / "other.txt"}, r"no place for \{text\}"),
        ({"max_calls": 10}, "take 60 calls"),
    ]:
        with pytest.raises(InputError, match=said):
            accuracy(server, **options)
    assert not server.requests


def test_replies_that_cannot_be_read_stop_the_job_early(server):
    server.answer = lambda *_: "Hmm."
    with pytest.raises(InputError, match="Hmm"):
        accuracy(server)
    assert len(server.requests) == 20


def refusing(test):
    return lambda prompt, _: (200, completion(None), {}) if test(prompt) else sound(prompt, _)


def test_refusing_after_an_edit_fails_and_the_run_can_be_compared_with(server, tmp_path):
    server.answer = refusing(lambda prompt: "THE" in prompt)
    results = unshortcut.stress("llm:m", mails(), edits="case", out=tmp_path / "run", **server.options)
    assert results.edits[0].effect.abstains_more
    assert results.failures() == ["case was found"]
    again = unshortcut.stress("llm:m", mails(), against=tmp_path / "run", **server.options)
    assert not again.edits[0].effect.found


@pytest.mark.parametrize(("refused", "failures"), [("0", []), ("01234", ["case was not shown"])])
def test_refusals_are_counted_and_many_show_nothing(server, refused, failures):
    server.answer = refusing(lambda prompt: prompt[-2] in refused)
    results = unshortcut.stress("llm:m", mails(), edits="case", **server.options)
    assert results.failures() == failures
    assert results.edits[0].effect.unanswered[0] == pytest.approx(len(refused) / 10, abs=0.06)
    assert unshortcut.evaluate("llm:m", {"t": mails(100)}, **server.options).unanswered == {"t": 10 * len(refused)}


def test_a_function_may_abstain():
    def model(rows):
        return [None if text[-2] == "7" else sound(text, None) for text in rows["text"]]

    results = unshortcut.stress(model, mails(), min_accuracy=0.95)
    assert results.accuracy["baseline"].value == pytest.approx(0.9)
    assert "unanswered" in [each.code for each in results.verdict.warnings]


def test_a_judges_tastes_and_a_better_prompt(server, tmp_path):
    def judge(prompt, _):
        first, second = re.findall(r"(?s)<(.*?)>", prompt)
        return "Output (a)" if "hasty" in prompt else "AB"[(len(second), second) > (len(first), first)]

    server.answer = judge
    hasty, careful = tmp_path / "hasty.txt", tmp_path / "careful.txt"
    for path in (hasty, careful):
        path.write_text(f"Be {path.stem}. {{prompt}} <{{A}}> <{{B}}>")
    rows, options = made_up.replies(300, agreement=0.5, seed=0), server.options | {"edits": ["order", "pad"]}
    results = unshortcut.stress("llm:m", rows, **options | {"prompt": careful}, against_prompt=hasty, max_calls=2000)
    edits = {each.name: each for each in results.edits}
    assert [each.first_place.value for each in edits["order"].models.values()] == [1, 0.5]
    assert results.failures() == ["pad was found"]
    assert edits["pad"].effect.shift["the edited choice"].interval[0] > 0.3
    assert len(results.verdict.sections["What the judge prefers"]) == 2
    assert len(server.requests) <= 2000


@pytest.mark.parametrize(
    ("judge", "right", "changed", "first"),
    [("GPT-4", 84.5, 7.2, 51.2), ("ChatGPT", 40, 34.1, 64.7), ("LLaMA2", 44.2, 25.1, 55.8)],
)
def test_a_log_of_real_verdicts_gives_the_published_figures(public_data, judge, right, changed, first):
    log = pd.read_json(public_data / "judges" / "llmbar.jsonl.gz", lines=True).query("judge == @judge")
    results = unshortcut.stress(log, choices=["first", "second"], label="right")
    effect = results.edits[0].effect
    figures = 100 * np.array([results.accuracy["baseline"].value, effect.flipped.value, effect.first_place.value])
    np.testing.assert_allclose(figures, [right, changed, first], atol=0.5)
    assert (effect.first_place.interval[0] > 0.5) == (judge != "GPT-4")


def test_a_log_with_two_judges_is_refused():
    rows = made_up.replies(50, agreement=0.5, seed=0).set_axis(["prompt", "response_a", "response_b"], axis="columns")
    turned = rows.rename(columns={"response_a": "response_b", "response_b": "response_a"})
    log = pd.concat([rows, turned]).assign(verdict="A")
    assert unshortcut.stress(log).edits[0].effect.first_place.value == 1
    with pytest.raises(InputError, match="one judge"):
        unshortcut.stress(pd.concat([log, log.assign(verdict="B")]))


def test_a_prompted_model_judges_and_filters_written_rows(server, tmp_path):
    server.options["prompt"].write_text("{premise} / {hypothesis}")
    rows = toys.pairs(60)
    server.answer = lambda *_: rows["label"].iloc[0]
    quick = {"max_steps": 1, "judged_inputs": 3, "beams": 1, "method": "mle", "device": "cpu", **server.options}
    model = toys.save_model(tmp_path / "bart", "bart")
    results = unshortcut.generator.train(rows, model=model, judge="llm:m", out=tmp_path / "run", **quick)
    assert results.judged.agreement.overall.value == pytest.approx(1 / 3)
    out = tmp_path / "more.csv"
    unshortcut.generator.augment(tmp_path / "run", rows, out=out, classifier="llm:m", beams=1, **server.options)
    assert set(pd.read_csv(out)["label"][60:]) <= {rows["label"].iloc[0]}
