"""The panels for an agent that you wrote yourself, such as the course's `my_agent`. They observe it from outside."""
