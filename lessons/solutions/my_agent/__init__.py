"""An agent with memory, built in lessons 00 to 13. Its parts need only SQLAlchemy, LangChain and `openai`.

Lines between the comments `>>>` and `<<<` come from the course's solution. Your own replace them as you write them.
"""
