[
  (namespace_declaration name: (_) @name)
  (class_declaration name: (_) @name)
  (struct_declaration name: (_) @name)
  (interface_declaration name: (_) @name)
  (enum_declaration name: (_) @name)
  (record_declaration name: (_) @name)
  (delegate_declaration name: (_) @name)
  (method_declaration name: (_) @name)
  (constructor_declaration name: (_) @name)
  (property_declaration name: (_) @name)
  (event_declaration name: (_) @name)
  (local_function_statement name: (_) @name)
  (indexer_declaration "this" @name)
  (destructor_declaration "~" @name name: (_) @name)
  (operator_declaration "operator" @name operator: _ @name)
  (conversion_operator_declaration "operator" @name type: (_) @name)
] @definition

; References
[
  (comment)
  (string_literal)
  (verbatim_string_literal)
  (raw_string_literal)
  (character_literal)
  (interpolated_string_expression)
  (interpolation_format_clause)
] @text
(interpolation) @code
