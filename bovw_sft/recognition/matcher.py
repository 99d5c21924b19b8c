"""The three steps of a query, from a picture's features to verified candidates."""

from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np

from bovw_sft.features.keypoints import Features
from bovw_sft.features.matches import Matches
from bovw_sft.features.seeds import Seed, find_seed
from bovw_sft.recognition.index import Model
from bovw_sft.recognition.search import Candidate, verify_best_first, winners
from bovw_sft.retrieval.descriptor_sets import query_vector
from bovw_sft.retrieval.ranking import Hypothesis, match_exhaustively, shortlist_by_votes
from bovw_sft.sft.alignment import mipmap
from bovw_sft.sft.curved import check_form, posed
from bovw_sft.sft.verification import Fit, check_appearance, fit_folds, fit_matches

_CACHED_PICTURES = 64


class Matcher:
    """Finds a model's objects in grey pictures. Safe to call from several threads."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.picture = lru_cache(_CACHED_PICTURES)(model.gallery.picture)
        self.form = lru_cache(_CACHED_PICTURES)(model.gallery.form)

    def detect(self, grey: np.ndarray, features: Features) -> list[Candidate]:
        """The objects in a picture, best first."""
        return self.answers(self.candidates(grey, features), grey.shape)

    def answers(self, candidates: list[Candidate], shape: tuple[int, ...]) -> list[Candidate]:
        """Those of a picture's candidates that are reported, best first. Copies of a page are the first of them."""
        copies, accepted = self.model.copies, sorted((c for c in candidates if c.accepted), key=lambda c: -c.odds)
        if self.model.config.query.appearance:
            return winners((replace(c, number=copies(c.number)[0]) for c in accepted), shape)
        best = {copies(c.number)[0]: c.number for c in reversed(accepted)}  # here nothing competes for pixels
        return [replace(c, number=copies(c.number)[0]) for c in accepted if c.number in best.values()]

    def candidates(self, grey: np.ndarray, features: Features) -> list[Candidate]:
        """Every hypothesis that could be fitted, accepted or not."""
        return self.verify(grey, self.hypotheses(features))

    def hypotheses(self, features: Features) -> list[Hypothesis]:
        """Steps one and two: the objects that may be there, in rank order."""
        model, settings = self.model, self.model.config.query
        if model.combined_set is None:
            objects = len(model.gallery.extents)
            return shortlist_by_votes(features, model.vocabulary, model.inverted_file, objects, settings.codes)
        margins = self.similarities(features) - model.decision.retrieval
        ranked = np.argsort(-margins, kind="stable")[: min(settings.hypotheses, np.count_nonzero(margins >= 0))]
        return [match_exhaustively(features, model.vocabulary, model.inverted_file, n) for n in ranked.tolist()]

    def similarities(self, features: Features, words: np.ndarray | None = None) -> np.ndarray:
        """The cosine (N,) between the picture and each object. Give the features' `words` if they are known."""
        model = self.model
        assert model.combined_set is not None
        if words is None:
            words = model.vocabulary.assign(features.descriptors, model.config.vocab.ratio)
        return model.combined_set.similarities(*query_vector(words, model.combined_set.idf))

    def verify(self, grey: np.ndarray, hypotheses: list[Hypothesis]) -> list[Candidate]:
        """Step three."""
        gallery, decision, settings = self.model.gallery, self.model.decision, self.model.config.query
        photo = cache(lambda: mipmap(grey))

        def judge(number: int, seed: Seed, fit: Fit | None) -> Candidate | None:
            form = self.form(number)
            fit = fit and posed(fit, form, grey.shape)
            if fit and settings.appearance:
                check = partial(check_form, form) if form else check_appearance
                fit = check(fit, photo(), gallery.thumbnail(number), lambda: self.picture(number))
            if fit is None:
                return None
            odds = float(decision.odds(fit.evidence, number))
            return Candidate(number, seed.support, fit, odds, odds >= decision.verification[number])

        def verify(number: int, matches: Matches, seed: Seed) -> Candidate | None:
            extent = gallery.extent(number)
            smooth = judge(number, seed, fit_matches(matches, seed, extent))
            folded = smooth and judge(number, seed, fit_folds(smooth.fit, matches, seed, extent))
            return folded if smooth and folded and folded.odds > smooth.odds else smooth

        if self.model.combined_set is None:
            return verify_best_first(hypotheses, verify, decision.retrieval, settings.hypotheses, grey.shape)
        verified = (verify(h.number, h.matches, find_seed(h.matches)) for h in hypotheses if len(h.matches))
        return [candidate for candidate in verified if candidate]
