"""The instruction and the worked examples with which a model compares new statements with known facts."""

FIELDS = ("new", "subject", "count", "known", "old", "change", "reason", "action")
INSTRUCTION = (
    "Compare each new statement with the known facts about the same person. First name its subject, and say whether a "
    "person has one such thing at a time, or can have several. Then copy the known fact on that subject, if any, and "
    'the old value in it. Under "change", copy the words that announce a change or a correction, if there are any. '
    'Then give your reason and an action. "add": the subject is new, or both hold. "replace": '
    'there is a new value instead of the old. "retract": the known fact has ended. "ignore": the known fact says the '
    "same. Where a person can have several and no change is announced, both hold. Reply in JSON."
)
# Each made-up example has the known facts, the new statements, and for each of those the fields after "new".
# Most of them end no fact, because a small model is too ready to replace one.
EXAMPLES = [
    (["I teach chemistry."], ["I sail a dinghy."], [("boats", "several", "", "", "", "Known is about a job.", "add")]),
    (
        ["I play chess.", "I live on Skye."],
        ['I have settled in Leeds. (Said: "We have settled in Leeds.")'],
        [("home", "one", "I live on Skye.", "Skye", "have settled", "Leeds instead.", "replace")],
    ),
    (
        ["I have a nephew called Ian.", "I own a canoe."],
        ['I have a nephew named Bo. (Said: "I have a nephew called Bo.")'],
        [("nephews", "several", "I have a nephew called Ian.", "Ian", "", "Bo as well.", "add")],
    ),
    (
        ["I collect stamps.", "I have asthma."],
        ['I collect coins. (Said: "Stamps bored me, so I went over to coins.")'],
        [("collections", "several", "I collect stamps.", "stamps", "went over to", "Coins instead.", "replace")],
    ),
    (
        ["I have asthma.", "I am a smoker.", "My son is called Leo."],
        ["I have eczema.", "I have stopped smoking.", "I have a son, Leo."],
        [
            ("illnesses", "several", "I have asthma.", "asthma", "", "Eczema as well.", "add"),
            ("smoking", "one", "I am a smoker.", "smoker", "have stopped", "It has ended.", "retract"),
            ("sons", "several", "My son is called Leo.", "Leo", "", "The same son.", "ignore"),
        ],
    ),
    (
        ["My niece studies law.", "I dislike olives."],
        ["My cousin studies art."],
        [("cousin's studies", "one", "", "", "", "Known is about a niece.", "add")],
    ),
    (
        ["I love westerns.", "I bake on Mondays."],
        ["I love thrillers.", "I have started a sewing course on Mondays."],
        [
            ("tastes", "several", "I love westerns.", "westerns", "", "Thrillers as well.", "add"),
            ("activities", "several", "I bake on Mondays.", "bake", "", "Sewing as well.", "add"),
        ],
    ),
    (
        ["I dislike olives.", "I teach chemistry."],
        ["I am a baker."],
        [("job", "one", "I teach chemistry.", "teach", "", "Baker instead.", "replace")],
    ),
    (
        ["I take statins.", "I own a canoe."],
        ['I take insulin. (Said: "My mistake, it is insulin that I take.")'],
        [("medicines", "several", "I take statins.", "statins", "My mistake", "Insulin instead.", "replace")],
    ),
    (
        ["I own a canoe.", "My coach is Dana."],
        ['Yusuf trains me. (Said: "Yusuf trains me now.")'],
        [("coach", "one", "My coach is Dana.", "Dana", "now", "Yusuf instead.", "replace")],
    ),
    (
        ["I am afraid of heights.", "I own a canoe."],
        ['I am afraid of spiders. (Said: "I\'m afraid of spiders.")'],
        [("fears", "several", "I am afraid of heights.", "heights", "", "Spiders as well.", "add")],
    ),
]
