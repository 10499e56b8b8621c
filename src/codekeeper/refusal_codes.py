"""This module declares every code that a refusal can have.

The reference page is written from the comments: a heading on a line of its own, and a meaning beside each code.
"""

from typing import Literal

Code = Literal[
    # Signing in and rights
    "admin_only",  # Only an admin may do this.
    "insufficient_scope",  # The credential or connection lacks the right or the toolset.
    "invalid_csrf",  # A form was out of date.
    "invalid_link",  # A sign-in link was used already, or has expired.
    "invalid_password",  # A new password is too short or too long, or its two copies differ.
    "invalid_token",  # The token is unknown, expired or revoked.
    "missing_bearer_token",  # The request carries no token.
    "other_owner",  # The call spans two owners, or only the owner may make it.
    "outside_prefix",  # The name is outside the folders that the credential reaches.
    "rate_limited",  # Too many calls came in a short time.
    "read_only",  # The folder, or a client's configuration, can only be read.
    "sign_in_required",  # The page needs a signed-in person.
    "too_many_attempts",  # Too many wrong passwords were tried.
    "too_many_places",  # A credential would be confined to too many folders and repositories.
    "user_disabled",  # The user is disabled.
    "wrong_password",  # The name or the password is wrong.
    # OAuth, as its standards name them
    "access_denied",  # The user did not allow the client.
    "invalid_client",  # The client is unknown, or its metadata document cannot be used.
    "invalid_client_metadata",  # A registration has a field that cannot be used.
    "invalid_grant",  # A code or refresh token is unknown, used or expired.
    "invalid_redirect_uri",  # The redirect URI is not allowed or not registered.
    "invalid_request",  # A parameter is missing, repeated or malformed.
    "invalid_target",  # The resource is not this server; or a notification target is no Apprise URL.
    "unsupported_grant_type",  # That grant type is not offered.
    "unsupported_response_type",  # The only response type is `code`.
    # Requests and answers
    "answer_too_large",  # The whole answer is over the budget; `next` reads it in parts.
    "body_incomplete",  # The connection ended before the request's body did.
    "body_too_large",  # The request's body is over its limit.
    "internal_error",  # A bug in CodeKeeper, which the server's log locates.
    "invalid_answers",  # `answers` is neither `full` nor `brief`.
    "invalid_arguments",  # An argument is unknown, missing or of the wrong type.
    "invalid_cursor",  # The cursor is damaged, or belongs to another call.
    "invalid_form",  # A form is damaged, or has too many fields.
    "invalid_item",  # One item of a batch is malformed.
    "invalid_json",  # A command's arguments are not one JSON object.
    "invalid_max_bytes",  # The budget is out of range.
    "invalid_toolsets",  # A toolset's name is unknown.
    "item_too_large",  # One item of a batch does not fit beside the others.
    "missing_items",  # A batch has no items.
    "not_found",  # Nothing that the caller may see has that name or id.
    "page_too_large",  # A numbered page is over the budget.
    "request_id_reused",  # The request id was used with other arguments.
    "timeout",  # The work ran out of time.
    "too_many_items",  # A batch has too many items.
    "unknown_prompt",  # No prompt has that name.
    "unknown_tool",  # No tool has that name.
    # Reading
    "ambiguous_section",  # Several headings match.
    "ambiguous_symbol",  # Several definitions match.
    "empty_section",  # `section` is blank.
    "fields_and_names_only",  # `fields` was sent with a list of names alone.
    "invalid_line_range",  # `lines` is not a first and a last line.
    "invalid_where",  # A condition on front matter is malformed.
    "no_earlier_label",  # The file had no other description or tags.
    "no_outline",  # The file cannot be outlined.
    "not_markdown",  # Only Markdown and reStructuredText have sections.
    "not_text",  # The file is an attachment or a binary file.
    "offset_out_of_bounds",  # The offset is past the end.
    "range_out_of_bounds",  # The range starts past the last line.
    "section_not_found",  # No heading matches.
    "symbol_not_found",  # No definition or key matches.
    "unreadable",  # An attachment is stored whole, but cannot be decoded.
    "version_not_found",  # There is no such version within the caller's reach.
    "where_and_trashed",  # Front matter is not read of files in the trash.
    # Read modes that do not go together
    "case_sensitive_without_query",  # `case_sensitive` was sent without its mode.
    "context_lines_without_query",  # `context_lines` was sent without its mode.
    "lines_and_symbol",  # `lines` and `symbol` were both sent.
    "max_chars_without_section",  # `max_chars` was sent without its mode.
    "max_results_without_query",  # `max_results` was sent without its mode.
    "offset_without_section",  # `offset` was sent without its mode.
    "outline_and_lines",  # `outline` and `lines` were both sent.
    "outline_and_query",  # `outline` and `query` were both sent.
    "outline_and_section",  # `outline` and `section` were both sent.
    "outline_and_symbol",  # `outline` and `symbol` were both sent.
    "outline_and_toc",  # `outline` and `toc` were both sent.
    "page_without_outline",  # `page` was sent without its mode.
    "per_page_without_outline",  # `per_page` was sent without its mode.
    "query_and_lines",  # `query` and `lines` were both sent.
    "query_and_symbol",  # `query` and `symbol` were both sent.
    "regex_without_query",  # `regex` was sent without its mode.
    "section_and_lines",  # `section` and `lines` were both sent.
    "section_and_query",  # `section` and `query` were both sent.
    "section_and_symbol",  # `section` and `symbol` were both sent.
    "toc_and_lines",  # `toc` and `lines` were both sent.
    "toc_and_query",  # `toc` and `query` were both sent.
    "toc_and_section",  # `toc` and `section` were both sent.
    "toc_and_symbol",  # `toc` and `symbol` were both sent.
    # Searching
    "invalid_pattern",  # A regex, glob or replacement is malformed or too costly.
    "query_multiline",  # A query would span lines.
    "query_too_long",  # The query or pattern is over its limit.
    "query_too_short",  # The query is under its limit.
    "scope_and_repo",  # `scope` and `repo` were both sent.
    # Writing files
    "ambiguous_match",  # The old text occurs more than once.
    "cannot_set",  # The key cannot be set without changing something else.
    "invalid_title",  # A heading cannot have that title.
    "cannot_update_links",  # A link cannot be mended safely.
    "clash",  # Someone else changed the same part meanwhile.
    "code_and_edits",  # A file has both `code` and `edits`.
    "code_and_upload_id",  # `code` and `upload_id` were both sent.
    "code_too_large",  # The file would be over its size limit.
    "conflict",  # The thing changed since the caller read it.
    "content_and_upload_id",  # `content` and `upload_id` were both sent.
    "count_mismatch",  # The number of matches is not the expected one.
    "description_too_long",  # The description is over its limit.
    "empty_code",  # `code` is empty.
    "empty_content",  # `content` is empty.
    "empty_file",  # The file to edit is empty.
    "empty_old_string",  # `old_string` is empty.
    "file_exists",  # The name is taken.
    "file_or_folder",  # A file and a folder would share a name.
    "hash_of_folder",  # A hash was sent for a folder.
    "hash_required",  # This write needs `expected_content_sha256`.
    "in_trash",  # The file is in the trash.
    "invalid_edit",  # One of the edits is malformed.
    "invalid_expected_content_sha256",  # The hash is malformed.
    "invalid_file_name",  # No file can have that name.
    "merge_without_hash",  # A merge needs the hash that the caller started from.
    "missing_address",  # No part of the file is named.
    "missing_edits",  # `edits` is empty.
    "missing_file_name",  # The file's name is blank.
    "missing_files",  # No files were given.
    "no_fields_to_update",  # The call names nothing to change.
    "no_match",  # The old text does not occur.
    "not_in_trash",  # The file or note is not in the trash.
    "old_and_new_identical",  # The old and new texts are the same.
    "secret_detected",  # The write would add a credential.
    "too_many_edits",  # The call has too many edits.
    "too_many_files",  # The change would touch too many files.
    "too_many_uploads",  # Too many uploads are waiting.
    "unsure_span",  # Where the definition starts or ends is in doubt.
    "upload_not_found",  # The upload is unknown, used or expired.
    "value_or_remove",  # `set_value` needs just one of a value, items, and `remove`.
    "version_of_folder",  # A version was sent for a folder.
    "would_break_syntax",  # The new part would leave the file unparsable.
    # Encodings
    "invalid_encoding",  # The label names no WHATWG encoding.
    "invalid_utf8",  # An uploaded text, an argument or a setting is not UTF-8.
    "irreversible_encoding",  # The text would not turn back into the same bytes.
    "undecodable",  # The bytes are not text in that encoding.
    "unencodable",  # The encoding cannot hold the text.
    # Undo
    "ambiguous_change",  # Two changes have that id.
    "cannot_undo",  # Nothing of the change can be taken back.
    "change_id_or_run",  # Neither a change nor a run was named.
    "too_many_ids",  # One undo names too many changes.
    # Proposals
    "nothing_to_decide",  # Nothing of what was shown of a proposal still waits.
    "proposal_too_large",  # The write would take a proposal over its limits.
    "reason_too_long",  # The reason for a rejection is over its limit.
    # Notes, boards and collections
    "anchor_text_too_long",  # A note's anchor is over its limit.
    "board_exists",  # A board has that name.
    "board_not_found",  # No board has that id.
    "collection_exists",  # A collection has that name.
    "collection_not_found",  # No collection has that id.
    "content_too_long",  # A note's text is over its limit.
    "default_board",  # The default board cannot be renamed or deleted.
    "duplicate_title",  # Another note in that place has the title.
    "file_not_found",  # The file for a note or a collection is missing.
    "folder_and_clear",  # A folder was both given and cleared.
    "folder_too_long",  # A collection's folder name is over its limit.
    "invalid_board_id",  # A board's id is malformed.
    "invalid_color",  # The colour is unknown.
    "invalid_folder",  # A collection's folder name holds a control character.
    "invalid_line",  # The file has no such line.
    "invalid_mode",  # A note's mode is unknown.
    "invalid_note_id",  # A note's id is malformed.
    "invalid_repo_path",  # No note can be left at that path.
    "item_exists",  # The file is in the collection already.
    "missing_name",  # A board's or a collection's name is blank.
    "name_too_long",  # A board's or a collection's name is over its limit.
    "not_in_collection",  # The file is not in the collection.
    "note_and_clear",  # An item's note was both given and cleared.
    "note_too_long",  # An item's note is over its limit.
    "repo_file_not_found",  # The repository file for a note is missing.
    "title_too_long",  # A note's title is over its limit.
    "too_many_notes",  # That place holds as many notes as it can.
    # Repositories
    "commit_and_base",  # `commit` was sent with `base` or `head`.
    "invalid_docs_folder",  # The docs folder is not a path in the repository.
    "invalid_path",  # That path cannot be allowed.
    "invalid_ref",  # The ref is malformed.
    "invalid_repo_name",  # No repository can have that name.
    "invalid_url",  # The address of a repository or a server cannot be used.
    "missing_path",  # No path was given.
    "missing_repo",  # No repository was named.
    "no_merge_base",  # The refs have no commit in common.
    "path_denied",  # The path is secret, or climbs out of the repository.
    "path_outside_root",  # The page is outside the published docs folder.
    "path_too_long",  # The path leaves no room for an answer.
    "ref_not_mirrored",  # The mirror has no such ref.
    "repo_exists",  # A repository has that name.
    "repo_not_allowed",  # The repository's docs are not published.
    "repo_not_found",  # No repository of that name is shared with the caller.
    "repo_not_mirrored",  # The first sync has not succeeded.
    "suffix_not_allowed",  # Only Markdown and reStructuredText pages are published.
    "sync_failed",  # Fetching failed, and the mirror stays as it was.
    "sync_in_progress",  # The mirror is being fetched.
    "too_large",  # A file or folder of the repository is over its limit.
    # Users, shares and notifications
    "button_used",  # A button of that Telegram message has made its write already.
    "chat_not_found",  # The user has no such Telegram chat.
    "confinement_not_found",  # The store knows of no such confinement of a stdio server.
    "grant_not_found",  # That client is not connected.
    "instructions_too_long",  # The standing instructions are over their limit.
    "invalid_expiry",  # A token's lifetime is out of range.
    "invalid_user_name",  # No user can have that name.
    "last_admin",  # The only admin cannot be removed.
    "not_delivered",  # The notification service did not take the message.
    "not_shared",  # The folder is not shared with that user.
    "share_with_self",  # A folder cannot be shared with its owner.
    "target_exists",  # The user already has that notification target.
    "target_not_found",  # The user has no such notification target.
    "token_not_found",  # There is no such token.
    "too_many_shares",  # Too many users share folders with that one.
    "user_exists",  # A user has that name.
    "user_not_found",  # There is no such user.
    # Folders on disk
    "batch_closed",  # A batch of sync arrived after it was given up.
    "folder_busy",  # Another sync of the folder has not ended.
    "ignores_unknown",  # Git cannot say which files it ignores.
    "invalid_answer",  # The server's answer to sync cannot be used.
    "missing_folder",  # The folder is not there, or none was named.
    "nested_folder",  # One linked folder would hold another.
    "not_linked",  # The folder is not linked.
    "redacted",  # The copy on disk may hold a text that was redacted.
    "server_unreachable",  # The server did not answer.
    "state_damaged",  # What sync remembers of the folder is damaged.
    "state_too_new",  # A newer release has synced the folder.
    "state_unavailable",  # What sync remembers of the folder cannot be opened.
    "synced_elsewhere",  # The folder is synced with another store or prefix.
    "too_many_deletions",  # So many files vanished that sync stopped.
    "unsafe_path",  # Writing there would leave the folder, or reach git's or CodeKeeper's own data.
    # The store, backups and redaction
    "attachment_holds_text",  # An attachment holds the text, and cannot be redacted.
    "backup_damaged",  # The backup is cut short, fails a checksum or holds malformed records.
    "backup_failed",  # The backup could not be written.
    "backup_too_large",  # The backup is over a limit.
    "backup_too_new",  # The backup is from a newer release.
    "database_not_utf8",  # The PostgreSQL database is not in UTF-8.
    "disk_full",  # The data folder's disk is nearly full.
    "invalid_text",  # That text cannot be redacted.
    "log_in_use",  # A reader keeps SQLite's log from being emptied.
    "not_a_backup",  # The ZIP is not a backup of the original CodeKeeper.
    "not_a_file",  # A backup cannot come from a pipe.
    "sqlite_too_old",  # The SQLite library is too old.
    "storage_unavailable",  # The database or a cache cannot be used now. Nothing was changed.
    "store_at_risk",  # The store's set-up endangers its data.
    "store_damaged",  # A check found faults in the store.
    "store_not_empty",  # A backup is restored only into an empty store.
    "store_on_network_disk",  # SQLite cannot be kept on a network disk.
    "store_too_new",  # The store is from a newer release.
    "unreadable_backup",  # The backup's file cannot be opened.
    "unsafe_backup",  # A name climbs out of the backup.
    # Setting up and serving
    "broken_model",  # The installed search model does not load.
    "cannot_listen",  # The address or port cannot be listened on.
    "checks_failed",  # `doctor` found a fault.
    "client_failed",  # The client's own command failed.
    "closed_stream",  # There is no stdin or stdout.
    "download_failed",  # The model could not be downloaded.
    "entry_exists",  # The client has a different entry of that name.
    "invalid_configuration",  # A client's configuration cannot be read.
    "invalid_entry",  # A client's entry has neither a command nor an address.
    "invalid_model",  # That model cannot be used.
    "invalid_setting",  # A setting has a value that cannot be used.
    "io_error",  # A command could not read or write a file or a stream.
    "missing_extra",  # An optional part of the package is not installed.
    "missing_install",  # An option needs `--install`.
    "missing_token",  # An address needs a token.
    "missing_url",  # A token needs an address.
    "model_failed",  # The search model's worker failed.
    "no_git",  # The `git` program is missing or too old.
    "not_confirmed",  # There is no terminal to ask on, and `--yes` was not given.
    "prefix_with_url",  # Over HTTP the token confines, and `--prefix` does not.
    "server_failed",  # The server does not start, or is not CodeKeeper.
    "unknown_client",  # No client has that name.
    "user_with_url",  # Over HTTP the token names the user, and `--user` does not.
    "worker_failed",  # A worker of the HTTP server could not start.
]
