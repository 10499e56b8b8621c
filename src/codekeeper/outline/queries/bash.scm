(function_definition name: (_) @name) @definition
(redirected_statement body: (function_definition) @wrapped) @wrapper

; References
[(comment) (raw_string) (ansi_c_string) (string_content) (heredoc_body) (heredoc_start) (heredoc_end)] @text
(heredoc_body [(expansion) (simple_expansion) (command_substitution)] @code)
