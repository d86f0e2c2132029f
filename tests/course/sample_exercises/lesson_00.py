"""Two small exercises for the tests of the machinery, which should not change whenever a lesson does."""

from helpers.course.exercises import Case, Exercise


def tokens_sent(sizes):
    total = prompt = 0
    for size in sizes:
        prompt += size
        total += prompt
    return total


def some_sizes(random):
    return ([random.randint(1, 500) for _ in range(random.randint(2, 8))],)


def newest(history):
    return history[-1]


EXERCISES = [
    Exercise(
        solution=tokens_sent,
        wrong=sum,
        generate=some_sizes,
        hint="Keep two running sums: the size of the prompt so far, and the total of all the prompts.",
        cases=[
            Case([10, 20, 5], expect=75, why="prompts of 10, 30 and 35"),
            Case([260], expect=260, why="one call"),
            Case([], expect=0, why="no calls"),
            Case([100] * 10, expect=5500, why="1,000 tokens of talk"),
        ],
    ),
    Exercise(solution=newest, wrong=min, hint="Count from the end.", cases=[Case([1, 2], expect=2)]),
]
