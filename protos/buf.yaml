version: v2
modules:
  - path: .
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # Google's AIPs return the resource itself, or an Operation.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
