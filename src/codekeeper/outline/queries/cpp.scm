(class_specifier name: (_) @name body: (_)) @definition @semicolon
(namespace_definition name: (_) @name) @definition
(alias_declaration name: (_) @name) @definition
(concept_definition name: (_) @name) @definition

(declaration
  declarator: [
    (function_declarator declarator: [(destructor_name) (operator_name)])
    (reference_declarator (function_declarator))
    (operator_cast)
  ] @declarator) @definition

(field_declaration
  declarator: [
    (function_declarator declarator: [(field_identifier) (operator_name)])
    (pointer_declarator declarator: (function_declarator declarator: [(field_identifier) (operator_name)]))
    (reference_declarator (function_declarator))
  ] @declarator) @definition

(template_declaration (_) @wrapped .) @wrapper

; References
(raw_string_literal) @text
