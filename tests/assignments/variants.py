"""Other answers, each as edits to the reference answer. The students' bundle leaves this folder out."""

# ruff: noqa: E501 (each variant is one line of a table)

# What is wrong: the check that must notice, then each text of the reference answer and what replaces it.
WRONG = {
    "erasing": {
        "tables only": ("test_user", "list(stores.vectors)", "[]"),
        "keeps summarised rows": ("test_user", ".filter_by(**where)", ".filter_by(**where).where(table.c.seq == 1)"),
        "no commit": ("test_user", "engine.begin()", "engine.connect()"),
        "everyone": ("test_other_users", ".where(table.c.user_id == stores.user_id)", ""),
        "LIKE": ("test_other_users", "user_id == stores.user_id", "user_id.like(stores.user_id)"),
        "f-string": (
            "test_other_users",
            *("import delete", "import delete, text"),
            *("table.c.user_id == stores.user_id", "text(f\"user_id = '{stores.user_id}'\")"),
        ),
        "five fixed stores": ("test_added_store", "list(stores.vectors)", "list(stores.vectors)[:5]"),
        "one search": ("test_many_records", "while hits", "if hits"),
        "one search for a thread": ("test_many_records", "count += len(hits)", "count += len(hits)\n        if where: break"),
        "counts searches": ("test_counts", "+= len(hits)", "+= 1"),
        "skips a broken store": ("test_failure", "    count = 0\n", "    count = 0\n    try: stores.search(kind, 'a')\n    except OSError: return 0\n"),
        "all summaries": ("test_thread", "100, **where", "100"),
        "the thread's documents too": ("test_thread", '["summary"]', "list(stores.vectors)"),
        "any user's thread": ("test_same_thread_name", "table.c.user_id == stores.user_id", "bool(where) or table.c.user_id == stores.user_id"),
        "no zeros": ("test_thread_counts", "return counts", "return {name: n for name, n in counts.items() if n}"),
        "spaces are a name": ("test_blank_thread", "thread_id.strip()", "thread_id"),
    },
    "correcting": {
        "starts a day late": ("test_correction", "since <= day", "since < day"),
        "no merging": ("test_repeat", "if value == current:", "if False:"),
        "retraction is a value": ("test_retraction", "latest.items() if value is not None", "latest.items()"),
        "order of arrival": ("test_late_news", "FACTS.c.since, FACTS.c.seq", "FACTS.c.seq"),
        "drops repeats": ("test_late_news", "        self._write(subject, value,", "        if self.true_on(since).get(subject) != value: self._write(subject, value,"),
        "the first of a day wins": ("test_same_day", "FACTS.c.seq)", "FACTS.c.seq.desc())"),
        "merges across a gap": ("test_any_order", "            current = value", "            current = value or current"),
        "inner spaces": ("test_spelling", '" ".join(subject.lower().split())', "subject.lower().strip()"),
        "lowers values": ("test_spelling", '"value": value', '"value": value and value.lower()'),
        "shared": ("test_users", "FACTS.c.user_id == self.stores.user_id, ", ""),
        "starts afresh": ("test_restart", "        create_table(", "        FACTS.drop(stores.engine, checkfirst=True)\n        create_table("),
        "blank value": ("test_blank", "not value.strip()", "not value"),
    },
    "hybrid": {
        "no source": ("test_add", ", source=key", ""),
        "repeats count": ("test_bm25", "set(words_of(query))", "words_of(query)"),
        "no idf": ("test_bm25", "+= idf *", "+="),
        "distinct words as length": ("test_bm25", "words=len(words)", "words=len(set(words))"),
        "LIKE": ("test_odd_queries", "word == word", "word.like(word)"),
        "prefixes": ("test_odd_queries", "word == word", "word.startswith(word, autoescape=True)"),
        "adds only": ("test_replace", "*self._deletions(id), *rows", "*(row.prefix_with('OR REPLACE') for row in rows),"),
        "words stay": ("test_remove", "engine, self._deletions(id))", "engine, self._deletions(id)[:1])"),
        "vector stays": ("test_remove", ".delete([id])", ""),
        "shared statistics": ("test_users", "totals.where(TEXTS.c.user_id == self.stores.user_id)", "totals"),
        "needs the vectors": ("test_restart", "texts[row[\"id\"]] = row[\"content\"]", "texts[row['id']] = self.stores.vectors['knowledge_base'].get_by_ids([row['id']])[0].page_content"),
        "vectors only": ("test_both_kinds", "self.keyword_search(query, DEPTH)", "[]"),
        "adds raw scores": ("test_fusion", "1 / (RRF_K + rank)", "hit.score"),
        "ranks from 0": ("test_fusion", "start=1", "start=0"),
        "fuses only k": ("test_depth", "query, DEPTH", "query, k"),
        "fuses everything": ("test_depth", "DEPTH = 20", "DEPTH = 999"),
    },
    "capstone": {
        "keywords only": ("test_reworded", "self.index.search(", "self.index.keyword_search("),
        "returns everything": ("test_reworded", "subject[1], 1)", "subject[1], 20)", "[:BUDGET]", ""),
        "one memory for all": ("test_reworded", "self.stores = stores", "stores.user_id = 'all'"),
        "keeps old answers": ("test_corrected", "add(key,", "add(message,", "subject[1], 1)", "subject[1], 2)"),
        "small talk replaces facts": ("test_corrected", "elif NAME.search(message):", "else:"),
        "hides, and does not erase": ("test_forgotten", "self.index.add(key, message)", "self.index.add(key, message); self.stores.add('entity', message, message)"),
        "stores nothing": ("test_forgotten", "if not subject:", "if True:"),
        "vectors only": ("test_codes", "self.index.keyword_search(query, 2)", "self.stores.search('knowledge_base', query, 2)"),
        "one step": ("test_two_steps", '" ".join(names)', '""'),
    },
}  # fmt: skip

ALSO_RIGHT = {
    "erasing": [
        (
            *("while hits := stores.search(kind, \"anything\", 100, **where)", "while hits := stores.vectors[kind].similarity_search('', k=10**6, filter={'user_id': stores.user_id, **where})"),
            *("import delete", "import text"),
            *("delete(table).where(table.c.user_id == stores.user_id).filter_by(**where)", "text(f'DELETE FROM {table.name} WHERE user_id = :u AND thread_id = COALESCE(:t, thread_id)')"),
            *("execute(statement)", "execute(statement, {'u': stores.user_id, 't': where.get('thread_id')})"),
        )
    ],
    "correcting": [
        (  # one row for each day, which a later statement replaces; periods as lists
            *("[insert(FACTS)", "[FACTS.delete().filter_by(user_id=row['user_id'], subject=row['subject'], since=since), insert(FACTS)"),
            *("FACTS.c.since, FACTS.c.seq", "FACTS.c.since"),
            *("return periods", "return [list(period) for period in periods]"),
        )
    ],
    "hybrid": [
        (  # ties the other way, and sums in another order
            *("key=lambda id: (-scores[id], id)", "key=lambda id: (scores[id], id), reverse=True"),
            *("sorted(set(words_of(query)))", "dict.fromkeys(words_of(query))"),
        )
    ],
    "capstone": [
        (  # returns the names alone, in capitals
            *('"\\n".join(dict.fromkeys(lines))', "' '.join(NAME.findall(' ' + ' '.join(lines))).upper()"),
        )
    ],
}  # fmt: skip
