"""Your agent as it stands after each lesson. Each file puts the pieces in your `my_agent/` together.

A file has `make_agent(shop, user_id)`. It may also have `tell(agent, story)`, which writes the part of the scorecard's
story that this lesson's memory can hold. The scorecard calls no model, so `tell` writes what a model otherwise would.
"""
