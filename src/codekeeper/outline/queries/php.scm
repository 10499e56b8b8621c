[
  (namespace_definition name: (_) @name body: (_))
  (class_declaration name: (_) @name)
  (interface_declaration name: (_) @name)
  (trait_declaration name: (_) @name)
  (enum_declaration name: (_) @name)
  (function_definition name: (_) @name)
  (method_declaration name: (_) @name)
] @definition

; References
[(comment) (text) (string) (string_content) (escape_sequence) (nowdoc) (heredoc_start) (heredoc_end)] @text
