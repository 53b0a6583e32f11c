"""Whether there were enough events, by two rules of thumb."""

from decursus.evaluation.results import EnoughEvents, TestedEvents, TrainingEvents

EVENTS_PER_PARAMETER = 10  # Peduzzi et al. 1996
EVENTS_TO_TEST = 100  # Collins, Ogundimu and Altman 2016


def enough_events(training_events: int | None, parameters: int, tested_events: int | None) -> EnoughEvents:
    """Counts are of patients with the rarer outcome, and None where nothing was trained or tested."""
    verdict = EnoughEvents()
    if training_events is not None:
        each = training_events / max(parameters, 1)
        training = TrainingEvents(
            events=training_events,
            parameters=parameters,
            events_per_parameter=each,
            wanted=EVENTS_PER_PARAMETER,
            enough=each >= EVENTS_PER_PARAMETER,
        )
        verdict = EnoughEvents(training=training)
    if tested_events is not None:
        enough = tested_events >= EVENTS_TO_TEST
        testing = TestedEvents(events=tested_events, wanted=EVENTS_TO_TEST, enough=enough)
        verdict = EnoughEvents.extending(verdict, testing=testing)
    return verdict
