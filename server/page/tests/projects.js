// Projects that several tests serve, each as its files.

export const LOAD = `
  [publisher.load]
  source = "users.csv"
  tables = ["users"]
  [table.users]
  key = ["id"]`;

export const SUM = `
  [transformer.sum]
  sql.total = "select sum(score) n from users"`;

export const USERS = {
  "tablecast.toml": SUM + LOAD,
  "users.csv": "id,name,score\n1,Ana,10\n2,Bo,20\n3,Cy,30\n",
};

/** Its transformer `slow` gives rows until it is cancelled. */
export const ENDLESS = {
  ...USERS,
  "tablecast.toml": `
    [transformer.slow]
    sql.far = """
      select value from range(1000000000000) where value % 20 = 0
      union all select id from users"""
    ${LOAD}`,
};
