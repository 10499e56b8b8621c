(function_definition name: (_) @name) @definition
(redirected_statement body: (function_definition) @wrapped) @wrapper
