"""Memory for LLM agents. What is named here is public, and stays; the modules behind these names may change."""

from .agent.compaction import summarize_conversation
from .agent.extension import Extension, TurnView
from .agent.extensions.episodes import RecordEpisodes
from .agent.extensions.instructions import FollowInstructions, revise_instructions
from .agent.extensions.learning import LearnFacts, LearnRelations
from .agent.extensions.tasks import WorkingMemory
from .agent.extensions.worker import LearnLater, Worker
from .agent.loop import Agent
from .agent.memory_tools import memory_tools
from .agent.prompt import calculate_context_usage
from .agent.results import AgentResult, Event
from .agent.startup import start_up
from .agent.system_prompt import AGENT_SYSTEM_PROMPT, MEMORY_KINDS
from .agent.toolbox import Step, Toolbox, ToolContext, execute_tool
from .common_tools import register_common_tools
from .errors import (
    ContextOverflowError,
    ForgottenError,
    FormatError,
    HelpersError,
    InvalidInputError,
    ModelError,
    ModelTimeoutError,
    NotFoundError,
    StorageError,
    ToolError,
)
from .memory.client import connect_memory
from .memory.entities.record import Entity, Relation
from .memory.episode import Episode
from .memory.extracting import extract_entities, extract_facts, extract_relations
from .memory.facts.history import Fact
from .memory.knowledge import Passage
from .memory.manager import MemoryManager, open_memory
from .memory.sections import Section
from .memory.summary import Summary
from .memory.tasks import Scratchpad, Task
from .memory.tools import ToolEntry, ToolLogEntry
from .memory.workflow import Workflow
from .models.chat import ChatModel, Reply, Request, ToolCall, Usage
from .models.connect import call_openai_chat, connect_llm
from .models.embeddings import load_embeddings
from .papers.dataset import load_papers
from .retrieval.hits import Hit
from .retrieval.message import Message
from .stores.connect import connect_database
from .stores.indexes import safe_create_index
from .stores.manager import StoreManager
from .stores.tables import create_conversational_history_table, create_tool_log_table, table_ddl
from .text import estimate_tokens
from .views import show_progress, table, usage_bar

__all__ = [
    "AGENT_SYSTEM_PROMPT",
    "MEMORY_KINDS",
    "Agent",
    "AgentResult",
    "ChatModel",
    "ContextOverflowError",
    "Entity",
    "Episode",
    "Event",
    "Extension",
    "Fact",
    "FollowInstructions",
    "ForgottenError",
    "FormatError",
    "HelpersError",
    "Hit",
    "InvalidInputError",
    "LearnFacts",
    "LearnLater",
    "LearnRelations",
    "MemoryManager",
    "Message",
    "ModelError",
    "ModelTimeoutError",
    "NotFoundError",
    "Passage",
    "RecordEpisodes",
    "Relation",
    "Reply",
    "Request",
    "Scratchpad",
    "Section",
    "Step",
    "StorageError",
    "StoreManager",
    "Summary",
    "Task",
    "ToolCall",
    "ToolContext",
    "ToolEntry",
    "ToolError",
    "ToolLogEntry",
    "Toolbox",
    "TurnView",
    "Usage",
    "Worker",
    "Workflow",
    "WorkingMemory",
    "calculate_context_usage",
    "call_openai_chat",
    "connect_database",
    "connect_llm",
    "connect_memory",
    "create_conversational_history_table",
    "create_tool_log_table",
    "estimate_tokens",
    "execute_tool",
    "extract_entities",
    "extract_facts",
    "extract_relations",
    "load_embeddings",
    "load_papers",
    "memory_tools",
    "open_memory",
    "register_common_tools",
    "revise_instructions",
    "safe_create_index",
    "show_progress",
    "start_up",
    "summarize_conversation",
    "table",
    "table_ddl",
    "usage_bar",
]
