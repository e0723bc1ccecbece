"""The short-term model, with whole distributions, dictionaries and no shortcuts."""

from collections import defaultdict

import numpy as np

from anygram.symbols import BREAK, START

FOLLOWERS, SLOT_BITS = 13, 15


def slot_of(context):
    bits = 0
    for symbol in context:
        bits = (bits + symbol + 1) * 0x9E3779B97F4A7C15 % 2**64
        bits ^= bits >> 29
    return len(context), bits >> (64 - SLOT_BITS)


def adapted_distributions(predictor, ids, constants):
    """Yields the distribution before each symbol of one document, skipping its boundaries."""
    c, size = constants, predictor.size
    weights = np.array(c["priors"], float)
    squares, moods, habits = np.zeros_like(weights), np.zeros(len(weights)), defaultdict(float)
    caches, slots = np.zeros((3, size)), {}
    chance = np.log(size - 2)
    surprise = mean = 0.6 * chance
    odds, clock, history, latest = c["trust"], 0, (), START
    for i, symbol in enumerate(ids.tolist()):
        if symbol in (START, BREAK):
            history, latest = (START,) * (symbol == START), START
            continue
        contexts = [history[-order:] for order in c["orders"] if order <= len(history)]
        matched = []
        for context in contexts:
            if slots.get(slot_of(context), {}).get("context") != context:
                break
            matched.append(slots[slot_of(context)])

        difficulty, progress = np.log(mean + 0.5) - 1.3, np.log(1 + min(clock, 2000)) / 2 - 2
        shared = [1, difficulty, np.log(max(chance - mean, 0) + 0.1) - 0.7, progress]
        own = [[habits[latest], bool(matched), difficulty * progress, len(history) <= 1]] * 3
        masses = list(caches)
        for entry in matched:
            followers = entry["followers"]
            logs = np.log([entry["count"], entry["surprise"] + 0.1])
            age = np.log(min(clock - entry["seen"], 4000)) / 2 - 2
            own.append([*logs, age, entry is matched[-1]])
            masses.append(np.bincount(list(followers), list(followers.values()), size))
        features = [[*shared, moods[k], (surprise - mean) / 4, *own[k]] for k in range(len(own))]
        logits = (weights[: len(own)] * features).sum(axis=1).clip(-20, 8)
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
            squares[k] = 0.9999 * squares[k] + step**2
            weights[k] += c["rate"] * step / np.sqrt(c["inertia"] + squares[k])
            moods[k] += gradient
            habits[latest] += c["habit_rate"] * gradient if k < 3 else 0
        surprise = -np.log(max(chain[0][symbol], 1e-9))
        added = (surprise + 0.1) ** c["cache_emphasis"]
        caches[:, symbol] += added * (1 - c["cache_exclusion"] * posteriors.sum())
        caches *= np.exp(-1 / np.array(c["spans"]))[:, None]
        for level, context in enumerate(contexts):
            if level >= len(matched):
                fresh = {"context": context, "count": 0, "surprise": 0, "followers": {}}
                slots[slot_of(context)] = fresh
            entry = slots[slot_of(context)]
            entry["seen"], entry["count"] = clock, c["retention"] * entry["count"] + 1
            entry["surprise"] += (surprise - entry["surprise"]) / entry["count"]
            followers = {key: c["retention"] * value for key, value in entry["followers"].items()}
            if symbol not in followers and len(followers) == FOLLOWERS:
                del followers[min(followers, key=followers.get)]
            added = (surprise + 0.1) ** c["context_emphasis"]
            added *= 1 - c["context_exclusion"] * posteriors[4 + level :].sum()
            entry["followers"] = followers | {symbol: followers.get(symbol, 0) + added}
        clock, latest, history = clock + 1, symbol, (*history, symbol)
        mean += (surprise - mean) / min(clock + 4, 200)
        odds = np.clip(odds * chain[-1][symbol] / chain[0][symbol], 1e-9, 1e9)
