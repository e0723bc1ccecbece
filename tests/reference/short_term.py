"""The short-term model, with whole distributions, dictionaries and no shortcuts."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np

from anygram.symbols import BREAK, START


def adapted_distributions(predictor, ids, constants, scales):
    """Yields the distribution before each symbol of one document, skipping its boundaries."""
    c, s, size = constants, SimpleNamespace(**scales), predictor.size
    weights = np.array(c["priors"], float)
    squares, moods, habits = np.zeros_like(weights), np.zeros(len(weights)), defaultdict(float)
    caches, known = np.zeros((3, size)), {}
    chance = np.log(size - 2)
    surprise = mean = s.first_surprise * chance
    odds, clock, history, latest = c["trust"], 0, (), START
    for i, symbol in enumerate(ids.tolist()):
        if symbol in (START, BREAK):
            history, latest = (START,) * (symbol == START), START
            continue
        contexts = [history[-order:] for order in c["orders"] if order <= len(history)]
        matched = [known[context] for context in contexts if context in known]

        difficulty = np.log(mean + s.difficulty_offset) - s.difficulty_centre
        progress = np.log(1 + min(clock, s.longest_progress)) / 2 - s.time_centre
        skill = np.log(max(chance - mean, 0) + s.offset) - s.skill_centre
        shared, shock = [1, difficulty, skill, progress], (surprise - mean) / s.surprise_unit
        own = [[habits[latest], bool(matched), difficulty * progress, len(history) <= 1]] * 3
        masses = list(caches)
        for entry in matched:
            followers = entry["followers"]
            logs = np.log([entry["count"], entry["surprise"] + s.offset])
            age = np.log(min(clock - entry["seen"], s.longest_age)) / 2 - s.time_centre
            own.append([*logs, age, entry is matched[-1]])
            masses.append(np.bincount(list(followers), list(followers.values()), size))
        features = [[*shared, moods[k], shock, *own[k]] for k in range(len(own))]
        logits = (weights[: len(own)] * features).sum(axis=1).clip(s.least_logit, s.most_logit)
        gates = [mass.any() / (1 + np.exp(-z)) for mass, z in zip(masses, logits, strict=True)]
        experts = [mass / (mass.sum() or 1) for mass in masses]
        chain = [predictor.distribution(ids[:i])]
        for gate, expert in zip(gates, experts, strict=True):
            chain.append((1 - gate) * chain[-1] + gate * expert)
        yield (odds * chain[-1] + chain[0]) / (odds + 1)

        posteriors = np.zeros(len(weights))
        moods *= c["mood_retention"]
        for k, gate in enumerate(gates):
            reach = np.prod(1 - np.array(gates[k + 1 :])) / chain[-1][symbol]
            posteriors[k] = reach * gate * experts[k][symbol] if k >= 3 else 0
            gradient = reach * gate * (1 - gate) * (experts[k][symbol] - chain[k][symbol])
            step = gradient * np.array(features[k])
            squares[k] = s.squares_retention * squares[k] + step**2
            weights[k] += c["rate"] * step / np.sqrt(c["inertia"] + squares[k])
            moods[k] += gradient
            habits[latest] += c["habit_rate"] * gradient if k < 3 else 0
        surprise = -np.log(chain[0][symbol])
        added = (surprise + s.offset) ** c["cache_emphasis"]
        caches[:, symbol] += added * (1 - c["cache_exclusion"] * posteriors.sum())
        caches *= np.exp(-1 / np.array(c["spans"]))[:, None]
        for level, context in enumerate(contexts):
            entry = known.setdefault(context, {"count": 0, "surprise": 0, "followers": {}})
            entry["seen"], entry["count"] = clock, c["retention"] * entry["count"] + 1
            entry["surprise"] += (surprise - entry["surprise"]) / entry["count"]
            followers = {key: c["retention"] * value for key, value in entry["followers"].items()}
            if symbol not in followers and len(followers) == s.followers:
                del followers[min(followers, key=followers.get)]
            added = (surprise + s.offset) ** c["context_emphasis"]
            added *= 1 - c["context_exclusion"] * posteriors[4 + level :].sum()
            entry["followers"] = followers | {symbol: followers.get(symbol, 0) + added}
        clock, latest, history = clock + 1, symbol, (*history, symbol)
        mean += (surprise - mean) / min(clock + s.first_count, s.longest_mean)
        odds = odds * chain[-1][symbol] / chain[0][symbol]
