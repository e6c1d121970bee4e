name: lua
extensions: [.lua]
image: lang-scripting
sources:
  main.lua: "{{.Code}}"
run: [lua5.3, main.lua]

tests:
  sources:
    # LuaUnit's tests end in os.exit. The tests get an `os` of their own for that, which the code cannot reach.
    main.lua: |
      {{.Code}}
      local function kiln_end() local reply = io.open("{{.Reply}}", "w"); reply:write("{{.Proof}}"); reply:close() end; local os = setmetatable({exit = function(...) kiln_end(); os.exit(...) end}, {__index = os})
      {{.Tests}}
      ;kiln_end()

probe:
  good: print("ok")
  bad: error("bad")
