[
  (module name: (_) @name)
  (class name: (_) @name)
  (method name: (_) @name)
  (singleton_method name: (_) @name)
] @definition

; private def name
(call !receiver arguments: (argument_list . [(method) (singleton_method)] @wrapped .)) @wrapper

(heredoc_beginning) @opener
(heredoc_body) @heredoc

; References
[(comment) (string) (string_array) (subshell) (regex) (character) (heredoc_beginning) (heredoc_body) (uninterpreted)] @text
(interpolation) @code
