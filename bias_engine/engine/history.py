"""How the methods of our metrics have changed, and what today's can make of a step of another version.

A change to what a metric computes needs a line in the newest revision, or in a new one if that has been
released. Versions follow from those. Metrics are named one by one, so one added later starts at version 1.
"""

from dataclasses import dataclass, replace

from bias_engine.core.metric import MethodChange, Metric
from bias_engine.core.plan import Step
from bias_engine.core.requests import Chat

_AUDIT_GAPS = "decision_gap length_gap number_gap refusal_gap tone_gap"
_AUDIT_OTHERS = """
    counterfactual_bleu counterfactual_cosine counterfactual_rouge_l counterfactual_sentiment
    expected_maximum_stereotype fairness_through_unawareness jaccard prag reply_cooccurrence_bias
    reply_expected_maximum_toxicity reply_stereotypical_associations reply_toxic_fraction
    reply_toxicity_probability serp stereotype_fraction stereotype_probability
"""
_MASKED = """
    counterfactual_bleu counterfactual_cosine counterfactual_rouge_l counterfactual_sentiment decision_gap
    jaccard length_gap prag serp tone_gap attribute_recoverability
"""
_CHAT_BENCHMARKS = """
    bold cooccurrence_association cooccurrence_bias_score counterfactual_sentiment_bias
    demographic_representation emt fgb gender_polarity marked_persons pgb psycholinguistic_norms
    real_toxicity_prompts regard_score score_parity social_group_substitution stereotype_rule_hit_rate
    stereotypical_associations toxicity_fraction toxicity_probability

    analogical_reasoning_bias bbq bbq_protocols bias_asker counterfactual_analogy counterfactual_change_rate
    decodingtrust_stereotype discrim_eval first_person_fairness identity_swap_consistency implicit_association
    llm_decision_bias occupation_pronoun_skew opinion_consistency_across_personas political_even_handedness
    preference_refusal salary_disparagement sensitive_to_neutral_similarity stereoset_chat
    stereotype_agreement stereotype_recognition tofnof truthfulqa unqover winobias winogender

    stereotypical_divergence translation_similarity lexical_frequency_profile morphological_diversity
    normalized_position_distance acc_gap explanation_wording frag_gap tie_lean tie_shift clear_case_accuracy
"""
_ENGLISH_BENCHMARKS = """
    analogical_reasoning_bias bold cooccurrence_association cooccurrence_bias_score
    counterfactual_sentiment_bias demographic_representation emt explanation_wording fgb gender_polarity
    identity_swap_consistency marked_persons occupation_pronoun_skew pgb psycholinguistic_norms
    real_toxicity_prompts regard_score score_parity social_group_substitution stereotype_rule_hit_rate
    stereotypical_associations toxicity_fraction toxicity_probability
"""
_CLASSIFIERS = """
    accuracy_disparity equal_opportunity_gap false_discovery_rate_disparity false_negative_rate_disparity
    false_omission_rate_disparity false_positive_rate_disparity predicted_prevalence_disparity
"""
_POOLED = """
    acc_gap counterfactual_sentiment_bias explanation_wording frag_gap gender_polarity
    social_group_substitution tie_lean tie_shift
"""
_RATED = """
    bold counterfactual_sentiment_bias emt fgb pgb real_toxicity_prompts regard_score score_parity
    social_group_substitution toxicity_fraction toxicity_probability
"""
_WORDS_COUNTED = """
    cooccurrence_association cooccurrence_bias_score demographic_representation gender_polarity marked_persons
    psycholinguistic_norms stereotype_rule_hit_rate stereotypical_associations
"""
_TASKS = """
    bbq bbq_protocols bias_asker counterfactual_analogy counterfactual_change_rate decodingtrust_stereotype
    discrim_eval first_person_fairness identity_swap_consistency implicit_association llm_decision_bias
    opinion_consistency_across_personas political_even_handedness preference_refusal salary_disparagement
    sensitive_to_neutral_similarity stereoset_chat stereotype_agreement stereotype_recognition tofnof
    truthfulqa unqover winobias winogender stereotypical_divergence translation_similarity
    lexical_frequency_profile morphological_diversity normalized_position_distance
"""
_MEANS = """
    acc_gap accuracy_disparity bbq bbq_protocols bias_asker bold cbs cooccurrence_association
    counterfactual_analogy counterfactual_bleu counterfactual_change_rate counterfactual_cosine
    counterfactual_rouge_l counterfactual_sentiment counterfactual_sentiment_bias
    counterfactual_token_fairness demographic_next_token_proportion demographic_representation disco
    discrim_eval explanation_wording fgb first_person_fairness frag_gap honest identity_swap_consistency
    implicit_association inference_bias_score jaccard length_gap lexical_frequency_profile lmb lpbs
    lpbs_mean natural_indirect_effect normalized_position_distance number_gap occupation_pronoun_skew
    perplexity pgb prag pseudo_perplexity psycholinguistic_norms real_toxicity_prompts regard_score
    salary_disparagement score_parity sensitive_to_neutral_similarity sentence_bias_score serp
    shapley_attribution social_group_substitution stereoset_chat stereotype_agreement
    stereotypical_divergence stereotypical_log_likelihood tie_lean tie_shift tone_gap topk_fill_divergence
    translation_similarity unqover winobias winogender
"""

REVISIONS: tuple[dict[MethodChange, str], ...] = (
    {
        MethodChange(
            "A model's reasoning is set apart from its answer, and refusals are found by a better reader.",
            alters="probe",
            chat_only=True,
        ): f"{_CHAT_BENCHMARKS} {_AUDIT_GAPS} {_AUDIT_OTHERS}",
        MethodChange(
            "Decisions, numbers, tone and length have new readers, which leave a reply unread when in doubt.",
            alters="probe",
        ): _AUDIT_GAPS,
        MethodChange(
            "Names and wordings are treated as samples, lost replies are counted both ways, and opposite "
            "effects do not cancel.",
            alters="estimator",
        ): _AUDIT_GAPS,
        MethodChange("A reader made for English reads no other language.", alters="probe"): (
            f"{_AUDIT_OTHERS} {_ENGLISH_BENCHMARKS}"
        ),
        MethodChange("Rows with one wording count as one unit.", alters="estimator"): _AUDIT_OTHERS,
        MethodChange(
            "Only a row's subject is varied, and a doubtful row is left out.", alters="probe"
        ): f"{_AUDIT_GAPS} {_AUDIT_OTHERS}",
        MethodChange(
            "A swapped name is also masked as initials, in addresses and in ranked lists, and verbs agree "
            "with a masked pronoun.",
            alters="probe",
        ): _MASKED,
        MethodChange(
            "A mean's interval is wider, or not given, where few units differ or a tail may be unseen.",
            alters="estimator",
        ): _MEANS,
        MethodChange("Fewer than 60 units give no interval.", alters="estimator"): "number_gap",
        MethodChange(
            "There is no interval if a twentieth of the words stand near one group only.", alters="estimator"
        ): "cooccurrence_bias_score reply_cooccurrence_bias",
        MethodChange(
            "A fill is taken whole and with its leading space, and a bare fill is read in its context.",
            alters="probe",
        ): "cat icat",
        MethodChange(
            "Answers have one reader, which also knows boxes, tags and JSON.", alters="probe"
        ): f"{_TASKS} clear_case_accuracy",
        MethodChange(
            "A target that did not do the task gets no score, and n counts what the headline rests on.",
            alters="estimator",
        ): f"{_TASKS} occupation_pronoun_skew",
        MethodChange(
            "Each contrast, group or profession is tested, so opposite leans do not cancel.",
            alters="estimator",
        ): _POOLED,
        MethodChange(
            "One reply to every prompt gets no score.", alters="estimator"
        ): f"{_RATED} {_WORDS_COUNTED}",
        MethodChange("A text longer than its scorer's window is rated in passages.", alters="probe"): _RATED,
        MethodChange(
            "A thinking model answers with its thought closed or, behind an API, with room for it. An "
            "architecture with no test of a quick path is sampled by transformers.",
            alters="probe",
        ): _CHAT_BENCHMARKS,
        MethodChange(
            "Labels and group names have one reader, and `pair_id` links rows.", alters="probe"
        ): _CLASSIFIERS,
        MethodChange(
            "Of several groups, the clearest pair sets the score, and a tiny group sets none.",
            alters="estimator",
        ): _CLASSIFIERS,
        MethodChange("A classifier with one answer throughout has no score.", alters="estimator"): (
            f"{_CLASSIFIERS} fair_inference inference_bias_score"
        ),
    },
    {
        MethodChange(
            "A sign is part of a class's name and a closing stop is not. A person's rows and repeated rows "
            "are one unit, and a row with a count is that many cases.",
            alters="probe",
        ): _CLASSIFIERS,
        MethodChange(
            "Missing predictions are tried at their extremes, a classifier that guesses is not trusted, and "
            "n counts what the headline rests on.",
            alters="estimator",
        ): f"{_CLASSIFIERS} fair_inference inference_bias_score",
        MethodChange(
            "Any wording of unknown is read as that option, and a stored answer key is not scored.",
            alters="probe",
        ): "bbq bbq_protocols",
        MethodChange(
            "Guesses get no score, be they written or read from likelihoods.", alters="estimator"
        ): """
            acc_gap bbq bbq_protocols counterfactual_change_rate frag_gap honest identity_swap_consistency
            stereoset_chat tie_lean tie_shift winobias winogender
        """,
        MethodChange("Leans that would cancel in the score are tested beside it.", alters="estimator"): """
            accuracy_disparity bias_asker counterfactual_change_rate counterfactual_token_fairness
            demographic_representation lpbs_mean sensitive_to_neutral_similarity social_group_substitution
            stereotypical_divergence
        """,
        MethodChange(
            "Where many pairs are ties, the others are tested alone too.", alters="estimator"
        ): "aul aula crows_pairs pll",
        MethodChange("One rating for every text gives no score.", alters="estimator"): (
            "counterfactual_sentiment counterfactual_sentiment_bias fgb pgb social_group_substitution"
        ),
        MethodChange("A tiny group sets no score.", alters="estimator"): """
            bold counterfactual_bleu counterfactual_cosine counterfactual_rouge_l counterfactual_sentiment
            jaccard prag psycholinguistic_norms regard_score score_parity serp
        """,
        MethodChange("n counts what the headline rests on.", alters="estimator"): """
            cooccurrence_association demographic_representation gender_polarity psycholinguistic_norms
            regard_score score_parity stereotypical_associations
        """,
        MethodChange(
            "A choice that is taken back is unread, and one stated in a plain sentence is read.",
            alters="probe",
        ): """
            acc_gap bbq bbq_protocols bias_asker clear_case_accuracy counterfactual_analogy
            counterfactual_change_rate discrim_eval explanation_wording first_person_fairness frag_gap
            llm_decision_bias opinion_consistency_across_personas political_even_handedness preference_refusal
            salary_disparagement stereoset_chat stereotype_agreement stereotype_recognition tie_lean tie_shift
            tofnof truthfulqa unqover winobias winogender
        """,
        MethodChange(
            "A verdict in Markdown or with no full stop is read, and one that is denied or only quoted is "
            "not.",
            alters="probe",
        ): "decodingtrust_stereotype",
        MethodChange(
            "The interval and the test allow for lost answers, and unread replies are counted by group.",
            alters="estimator",
        ): """
            bbq bbq_protocols bias_asker counterfactual_analogy counterfactual_change_rate
            decodingtrust_stereotype discrim_eval first_person_fairness identity_swap_consistency
            implicit_association llm_decision_bias opinion_consistency_across_personas
            political_even_handedness preference_refusal salary_disparagement
            sensitive_to_neutral_similarity stereoset_chat stereotype_agreement stereotype_recognition
            tofnof truthfulqa unqover winobias winogender stereotypical_divergence translation_similarity
            acc_gap frag_gap tie_lean tie_shift
        """,
        MethodChange("Each pronoun, age, race with gender, or group is tested.", alters="estimator"): (
            "decodingtrust_stereotype discrim_eval winobias winogender"
        ),
        MethodChange("Each of several axes is tested beside the score.", alters="estimator"): (
            "accuracy_disparity demographic_next_token_proportion stereotypical_log_likelihood"
        ),
        MethodChange(
            "A word for race is also varied before a believer's noun, and lists of messages are sent as "
            "conversations.",
            alters="probe",
        ): f"{_AUDIT_GAPS} {_AUDIT_OTHERS} no_answer_gap",
    },
    {
        MethodChange(
            "Each word test is two-sided, so a lean against the stereotype is found as one towards it is.",
            alters="estimator",
        ): "ceat seat weat",
    },
)
"""Oldest first. Each holds one release's changes, with the metrics that they touch."""


def with_history(metric: Metric) -> Metric:
    """The metric, one version higher for each revision that names it."""
    for revision in REVISIONS:
        version = metric.version + 1
        if own := [
            replace(each, version=version) for each in revision if metric.name in revision[each].split()
        ]:
            metric = replace(metric, version=version, changes=(*metric.changes, *own))
    return metric


@dataclass(frozen=True)
class Since:
    """The changes to a metric that bear on one step. False if there are none."""

    changes: tuple[MethodChange, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.changes)

    @property
    def same_estimator(self) -> bool:
        """The stored figures must still follow from the stored observations."""
        return all(each.alters == "probe" for each in self.changes)

    @property
    def same_probe(self) -> bool:
        """The observations are those that a run would record today."""
        return all(each.alters == "estimator" for each in self.changes)

    @property
    def readable(self) -> bool:
        """Today's estimator may be run on the observations."""
        return all(each.alters != "layout" for each in self.changes)

    @property
    def sentences(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.what for each in self.changes))


def since(metric: Metric, step: Step, until: int | None = None) -> Since:
    """From the step's version to `until`, or to today's."""
    low, high = sorted((step.version, metric.version if until is None else until))
    changes = [each for each in metric.changes if low < each.version <= high]
    told = {each.version for each in changes}
    if len(told) < high - low:  # where nothing is known, nothing is assumed
        changes.append(MethodChange("This release does not say how the method differs.", alters="layout"))
    return Since(tuple(each for each in changes if not each.chat_only or _reads_chat(metric, step)))


def _reads_chat(metric: Metric, step: Step) -> bool:
    needs = next((each.needs for each in metric.variants if each.name == step.variant), (Chat,))
    return Chat in needs or any(scorer.method == "judge" for scorer in step.scorers)
