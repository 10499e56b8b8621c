[
  (class_declaration name: (_) @name)
  (object_declaration name: (_) @name)
  (function_declaration name: (_) @name)
  (type_alias type: (_) @name)
  (secondary_constructor "constructor" @name)
] @definition

(source_file (property_declaration (variable_declaration (identifier) @name)) @definition)
(class_body (property_declaration (variable_declaration (identifier) @name)) @definition)

[(line_comment) (block_comment)] @comment

; References
[(line_comment) (block_comment) (shebang) (string_literal) (multiline_string_literal) (character_literal)] @text
(interpolation) @code
