"""The dynamic programs against slow, plain references."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ostend_services.segment import averaging, distances, dtw, live, phrases, recurrence, search
from ostend_services.segment.bank import LANES, Bank, Query
from ostend_services.segment.cache import FeatureCache
from ostend_services.segment.frames import Detail, Frames, Segment

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def unit_rows(rng, count, size=8):
    rows = rng.standard_normal((count, size)).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def step_cost(costs, i, j, step):
    return costs[i, j + 1 - max(step, 1) : j + 1].mean() + dtw.PENALTIES[step]


def plain_dtw(query, recording, refund=dtw.REFUND):
    """The distance and start of the best match that ends on each frame."""
    costs = 1 - query @ recording.T

    @functools.cache
    def best(i, j):
        if i == 0:
            return costs[0, j], j
        before = ((step, best(i - 1, j - step)) for step in range(min(j, 3) + 1))
        return min((total + step_cost(costs, i, j, step), start) for step, (total, start) in before)

    ends = [best(len(query) - 1, j) for j in range(len(recording))]
    paces = [(end - start) / len(query) for end, (_, start) in enumerate(ends, 1)]
    return [
        (total / len(query) - refund * max(0, pace - dtw.SLOW), start)
        for (total, start), pace in zip(ends, paces, strict=True)
    ]


def found(queries, recordings, max_matches=1, max_distance=2.0):
    blocks = search.blocks(queries, [Frames("", r, np.ones(len(r), "f")) for r in recordings])
    parts = [search.search(block, max_matches, max_distance) for block in blocks]
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


@given(
    seeds,
    st.lists(st.integers(3, 9), min_size=1, max_size=3),
    st.lists(st.integers(1, 25), min_size=1, max_size=3),
)
def test_search_finds_the_best_match_in_each_recording(rng, query_sizes, recording_sizes):
    queries, recordings = (
        [unit_rows(rng, n) for n in sizes] for sizes in (query_sizes, recording_sizes)
    )
    matches, nearness = found(queries, recordings)
    assert len(matches) == len(queries) * len(recordings)
    for (query, recording, start, end), distance in zip(matches, nearness, strict=True):
        expected = plain_dtw(queries[query], recordings[recording])
        assert distance == pytest.approx(min(expected)[0], abs=1e-4)
        assert expected[end - 1] == pytest.approx((distance, start), abs=1e-4)


@given(seeds, st.integers(3, 10), st.integers(1, 25))
def test_the_best_path_costs_the_best_distance(rng, height, width):
    query, recording = unit_rows(rng, height), unit_rows(rng, width)
    path, costs = dtw.best_path(query @ recording.T), 1 - query @ recording.T
    steps = (step_cost(costs, i, path[i], path[i] - path[i - 1]) for i in range(1, height))
    total = costs[0, path[0]] + sum(steps)
    assert total / height == pytest.approx(min(plain_dtw(query, recording, 0))[0], abs=1e-4)


def test_matches_are_found_across_blocks_and_at_any_pace():
    rng = np.random.default_rng(0)
    query, recording = unit_rows(rng, 10, 64).repeat(2, axis=0), unit_rows(rng, 7000, 64)
    planted = {100: query, 2040: query, 4060: query.repeat(3, axis=0), 6990: query[::2]}
    for start, frames in planted.items():
        recording[start : start + len(frames)] = frames
    matches, _ = found([query], [recording], 100, 0.3)
    assert len(matches) == len(planted)
    for (start, end), (first, frames) in zip(
        sorted(matches[:, 2:].tolist()), planted.items(), strict=True
    ):
        assert (start, end) == pytest.approx((first, first + len(frames)), abs=5)


@given(seeds, st.integers(1, 12), st.integers(1, 12))
def test_local_alignment_scores(rng, height, width):
    cosines = rng.random((height, width), np.float32)
    a, b = rng.random(height, np.float32), rng.random(width, np.float32)

    @functools.cache
    def score(i, j):
        if min(i, j) < 0:
            return 0
        warped = max(score(i - 1, j - 2), score(i - 2, j - 1)) - recurrence.WARP_PENALTY
        gain = cosines[i, j] * min(a[i], b[j]) - recurrence.SAME_SOUND
        return max(0, max(score(i - 1, j - 1), warped) + gain)

    expected = [[score(i, j) for j in range(width)] for i in range(height)]
    assert np.allclose(recurrence.score_table(cosines, a, b)[2:, 2:], expected, atol=1e-5)


@given(seeds)
def test_a_planted_stretch_recurs(rng):
    a, b = unit_rows(rng, 80, 256), unit_rows(rng, 60, 256)
    b[30:50] = a[10:30]
    frames = (Frames("m", rows, np.ones(len(rows), np.float32)) for rows in (a, b))
    assert recurrence.shared_stretches(*frames, 3)[:, :4].tolist() == [[10, 30, 30, 50]]


def test_the_cache_drops_the_least_recently_used():
    frames = Frames("m", np.zeros((100, 64), np.float32), np.zeros(100, np.float32))
    cache = FeatureCache(60_000)
    for key in (b"a", b"b"):
        cache.put(key, frames)
    cache.get(b"a")
    cache.put(b"c", frames)
    assert [cache.get(key) is not None for key in (b"a", b"b", b"c")] == [True, False, True]


@given(seeds, st.integers(1, 6), st.integers(1, 4))
def test_forward_sums_over_every_path(rng, frames, states):
    posteriors = rng.dirichlet(np.ones(5), frames).astype(np.float32)
    phones, stay = (
        rng.integers(5, size=states, dtype=np.int32),
        rng.uniform(0.1, 0.9, 5).astype("f"),
    )
    total = 0.0
    for moves in itertools.combinations(range(1, frames), states - 1):
        path = phones[np.searchsorted(moves, np.arange(frames), side="right")]
        steps = [
            1 - stay[path[t - 1]] if t in moves else stay[path[t - 1]] for t in range(1, frames)
        ]
        total += np.prod(steps, dtype=float) * posteriors[np.arange(frames), path].prod(dtype=float)
    assert np.exp(distances.forward(posteriors, phones, stay)) == pytest.approx(total, rel=1e-4)


@given(seeds, st.integers(1, 40))
def test_a_stream_finds_what_a_search_does(rng, chunk):
    queries = [unit_rows(rng, size, 64) for size in (12, 20)]
    recording, speech = unit_rows(rng, 400, 64), np.ones(400, np.float32)
    recording[10:22], recording[100:140] = queries[0], queries[1].repeat(2, axis=0)
    recording[200:206], recording[236:242], speech[208:234] = queries[0][:6], queries[0][6:], 0
    recording[380:], speech[250:330] = queries[1], 0
    frames = Frames("m", recording, speech)
    matches, nearness = found(queries, [frames.spoken()], 100, 0.4)
    spans = search.with_pauses(matches, [frames]).tolist()
    wanted = sorted(
        (*span, str(q), d) for span, q, d in zip(spans, matches[:, 0], nearness, strict=True)
    )
    assert len(wanted) == 4

    spotter, groups = live.Spotter(), []
    for n in range(0, 400, chunk):
        # Giving the same queries again, in any order, must disturb nothing.
        spotter.look_for(Bank([Query(str(q), queries[q], 0.4) for q in rng.permutation(2)]))
        groups += spotter.push(recording[n : n + chunk], speech[n : n + chunk])
    heard = [(m.start, m.end, m.id, m.distance) for (m,) in [*groups, *spotter.finish()]]
    assert heard == [(*match[:3], pytest.approx(match[3], abs=1e-4)) for match in wanted]


@given(seeds)
def test_the_exhaustive_search_gives_the_papers_distance_for_every_run(rng):
    def detail():
        edges = np.cumsum([0, *rng.integers(2, 6, 5)]) * 2
        path = np.column_stack([rng.integers(1, 4, 5), edges[:-1], edges[1:]]).astype(np.int32)
        posteriors = rng.dirichlet(np.ones(4), edges[-1]).astype(np.float32)
        return Detail(posteriors, path, np.float32([0.9, 0.8, 0.7, 0.85]))

    both = detail(), detail()
    frames = [Frames("", np.zeros((len(d.posteriors) // 2, 1)), d.stay, d) for d in both]
    runs, nats = phrases.run_distances(*both)
    assert len(runs) == 6 * 6
    for run, found in zip(runs.reshape(-1, 2, 2), nats, strict=True):
        hmm = distances.Hmm(
            [
                Segment(f, f.detail.path[first, 1] // 2, f.detail.path[last, 2] // 2)
                for f, (first, last) in zip(frames, run, strict=True)
            ]
        )
        assert found == pytest.approx(
            (hmm.from_one(0, [1]) + hmm.from_one(1, [0]))[0] / 2, abs=1e-3
        )


def test_consensus_is_low_where_the_members_fall_into_two_camps():
    sounds = np.eye(4, dtype=np.float32)
    said = [Frames("", sounds[[0] * 5 + [1 + n % 2] * 5], np.ones(10, "f")) for n in range(8)]
    members = [Segment(frames, 0, 10) for frames in said]
    found = averaging.align(members[0], members, 0)
    assert found.consensus[:4] == pytest.approx(1) and found.consensus[-4:] == pytest.approx(0)
    assert found.agreement[:, -1].mean() > 0.3


@given(seeds, st.integers(1, 2 * LANES + 3))
def test_queries_side_by_side_are_warped_as_each_is_alone(rng, count):
    bank = Bank([Query(str(n), unit_rows(rng, rng.integers(3, 8)), 1) for n in range(count)])
    recording, memory = unit_rows(rng, 9), dtw.fresh_memory(len(bank.rows), LANES)
    pieces = []
    for first, last in itertools.pairwise([0, 1, 3, 9]):
        cosines = (recording[first:last] @ bank.rows).reshape(len(bank.rows), -1)
        pieces.append(dtw.sweep(cosines, bank.lengths, np.ones(999, "f"), first, *memory))
    nearness, starts = map(np.hstack, zip(*pieces, strict=True))
    for n, query in enumerate(bank.queries):
        wanted, begins = zip(*plain_dtw(query.embeddings, recording), strict=True)
        assert nearness[n] == pytest.approx(wanted, abs=1e-4) and tuple(starts[n]) == begins
    assert (nearness[count:] == dtw.FAR).all()


def test_an_exacting_average_passes_over_what_varies_between_sayings():
    rng, word = np.random.default_rng(0), np.float32([0.6, 0.6, 0, 0])

    def sayings(centre):
        sounds = centre + rng.normal(0, [0.02, 0.3, 0.02, 0.02], (20, 1, 4)).repeat(4, axis=1)
        return [Segment(Frames("", sound.astype("f"), np.ones(4, "f")), 0, 4) for sound in sounds]

    members, rivals = sayings(word), sayings(np.float32([0, 0, 0.5, 0]))
    plain, exacting = (
        averaging.align(members[0], members, 0, rivals, flag).average.embeddings[0]
        for flag in (False, True)
    )
    assert exacting[1] / exacting[0] < plain[1] / plain[0] / 2
    assert exacting[2] < plain[2] < 0
