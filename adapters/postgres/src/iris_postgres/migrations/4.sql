-- The words of each conversation. A search fills it in, so no run pays for it.

CREATE TABLE iris.search_entries (
    session bigint PRIMARY KEY REFERENCES iris.sessions ON DELETE CASCADE,
    version bigint NOT NULL,
    last_record_id text NOT NULL,
    owner text COLLATE "C",
    is_subagents boolean NOT NULL,
    opening text NOT NULL,
    title text NOT NULL,
    words text COLLATE "C" NOT NULL,
    title_words text COLLATE "C" NOT NULL
);
